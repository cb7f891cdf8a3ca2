package load

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
)

const crowdPort = 7

// Crowd is players on the Go client. Each sends to the next in its network, or to all of that.
type Crowd struct {
	networkSize int
	broadcasts  bool
	datagrams   *Datagrams
	players     []player
	readers     sync.WaitGroup
}

type player struct {
	*client.Client
	socket *client.PacketConn
}

// NewCrowd has places for players that have yet to join. Their count is a multiple of networkSize.
func NewCrowd(count, networkSize int, broadcasts bool, datagrams *Datagrams) *Crowd {
	return &Crowd{networkSize: networkSize, broadcasts: broadcasts, datagrams: datagrams, players: make([]player, count)}
}

// NetworkOf returns the number of the network that a player must join. Players who join one after another go to different ones.
func (c *Crowd) NetworkOf(n int) int { return n % (len(c.players) / c.networkSize) }

// Readers is how many get each datagram.
func (c *Crowd) Readers() int {
	if c.broadcasts {
		return c.networkSize - 1
	}
	return 1
}

// Join fills a place. It is safe to fill several at once.
func (c *Crowd) Join(ctx context.Context, n int, config client.Config) (err error) {
	p := &c.players[n]
	if p.Client, err = client.Join(ctx, config); err != nil {
		return err
	}
	if p.socket, err = p.ListenUDP(crowdPort); err != nil {
		return err
	}
	c.readers.Go(func() {
		for buffer := make([]byte, c.datagrams.Size+1); ; {
			size, _, err := p.socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			c.datagrams.Arrive(buffer[:size])
		}
	})
	return nil
}

// OnUDP counts the players whose datagrams travel over UDP.
func (c *Crowd) OnUDP() (count int) {
	for _, p := range c.players {
		if p.State().Path == client.PathUDP {
			count++
		}
	}
	return count
}

// Senders implements Sockets.
func (c *Crowd) Senders() int { return len(c.players) }

// Wait implements Sockets.
func (*Crowd) Wait(until time.Time) { time.Sleep(time.Until(until)) }

// Send implements Sockets.
func (c *Crowd) Send(n int, payloads [][]byte) {
	to := &net.UDPAddr{IP: net.IPv4bcast, Port: crowdPort}
	if !c.broadcasts {
		to.IP = c.players[(n+len(c.players)/c.networkSize)%len(c.players)].State().Address.AsSlice()
	}
	for _, payload := range payloads {
		_, _ = c.players[n].socket.WriteTo(payload, to) // a failure shows as a loss
	}
}

// Close has all players leave.
func (c *Crowd) Close() {
	for _, p := range c.players {
		if p.Client != nil {
			c.readers.Go(func() { p.Close() })
		}
	}
	c.readers.Wait()
}
