package forward

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
)

// Relays have the limits that count, and these are past them. They free what a relay has forgotten.
const (
	hostGuests     = 1024
	hostUDPTimeout = 3 * time.Minute
	hostTCPTimeout = 24 * time.Hour
	dialTimeout    = 5 * time.Second
	warnEvery      = 10 * time.Second
)

// Host takes what arrives at a member's ports to the same ports of a game server.
type Host struct {
	Member *client.Client
	Game   *net.IPAddr
	// Warn is told, now and then, why guests do not get through.
	Warn func(error)
}

// Open opens one of the member's ports. The function that it returns serves the port until ctx ends.
func (h *Host) Open(port wire.PublicPort) (serve func(context.Context), err error) {
	var socket *client.PacketConn
	var listener *client.Listener
	if port.UDP {
		socket, err = h.Member.ListenUDP(port.Port)
	}
	if port.TCP && err == nil {
		listener, err = h.Member.Listen(port.Port)
	}
	game, warnings := net.JoinHostPort(h.Game.String(), strconv.Itoa(int(port.Port))), rate.Sometimes{Interval: warnEvery}
	warn := func(err error) {
		warnings.Do(func() { h.Warn(fmt.Errorf("a guest did not get through to the game at %s: %w", game, err)) })
	}
	return func(ctx context.Context) {
		var tasks sync.WaitGroup
		defer tasks.Wait()
		if socket != nil {
			tasks.Go(func() { serveUDP(ctx, socket, game, warn) })
		}
		if listener != nil {
			serveTCP(ctx, listener, game, warn)
		}
	}, err
}

func serveUDP(ctx context.Context, socket *client.PacketConn, game string, warn func(error)) {
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	guests := &Datagrams[netip.AddrPort]{
		Most: hostGuests, Timeout: hostUDPTimeout, Dropped: warn,
		Open: func() (net.Conn, error) { return net.Dial("udp", game) },
		Reply: func(to netip.AddrPort, payload []byte) {
			_, _ = socket.WriteTo(payload, net.UDPAddrFromAddrPort(to)) // fails only once the socket is closed
		},
	}
	defer guests.Close()
	for buffer := make([]byte, MaxPayload+1); ; {
		size, from, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		guests.Send(from.(*net.UDPAddr).AddrPort(), buffer[:size])
	}
}

func serveTCP(ctx context.Context, listener *client.Listener, game string, warn func(error)) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var guests sync.WaitGroup
	defer guests.Wait()
	for {
		accepted, err := listener.Accept()
		if err != nil {
			return
		}
		guests.Go(func() {
			stream := accepted.(*client.Conn)
			conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", game)
			if err != nil {
				warn(err)
				_ = stream.Abort() // fails only if it is closed already
				return
			}
			Stream(ctx, conn.(*net.TCPConn), stream, hostTCPTimeout)
		})
	}
}
