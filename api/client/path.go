package client

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// probeInterval keeps any NAT's mapping open, and tells the relay of a new one within a second.
	probeInterval = time.Second
	// probeTimeout gives up on UDP only when several probes in a row went unanswered.
	probeTimeout = 3 * time.Second
	// errorPause keeps a socket that fails every read from spinning, and is too short for a game to notice.
	errorPause = 10 * time.Millisecond
	// socketBuffer lets the kernel hold a burst while our reader waits for a CPU.
	socketBuffer = 2 << 20
	// maxPacket is the most that UDP carries over IPv4.
	maxPacket = 65507
)

var packetBuffers = sync.Pool{New: func() any { return new([maxPacket]byte) }}

// mindUDP keeps datagrams on UDP whenever that works. Each try is from a new local port, because a stale NAT or
// conntrack entry can swallow the old one for good.
func (l *link) mindUDP(ctx context.Context) {
	for ctx.Err() == nil {
		conn, err := l.dialUDP(ctx)
		if err != nil {
			sleep(ctx, probeTimeout)
			continue
		}
		if udp, ok := conn.(*net.UDPConn); ok {
			_ = udp.SetReadBuffer(socketBuffer) // a smaller one only loses more of a burst
		}
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		l.readPackets(ctx, l.newUDPSocket(conn))
		stop()
		l.setPath(nil)
		conn.Close()
	}
}

// readPackets probes the relay and takes what it sends, until it stops answering. Only an acknowledgement
// counts as an answer: a datagram does not show that our own packets get through.
func (l *link) readPackets(ctx context.Context, socket *udpSocket) {
	buffer := packetBuffers.Get().(*[maxPacket]byte)
	defer packetBuffers.Put(buffer)
	for answered := time.Now(); time.Since(answered) < probeTimeout && ctx.Err() == nil; {
		l.probe(socket)
		wait := min(probeInterval, probeTimeout-time.Since(answered))
		if socket.SetReadDeadline(time.Now().Add(wait)) != nil {
			sleep(ctx, wait)
			return
		}
		for {
			n, err := socket.Read(buffer[:])
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			} else if err != nil { // an ICMP message, after which the socket may still work
				if l.setPath(nil); !sleep(ctx, errorPause) {
					return
				}
				continue
			}
			switch l.handlePacket(socket, buffer[:n]) {
			case wire.TypeUDPHelloAck:
				answered = time.Now()
				l.setPath(socket)
			case wire.TypeUDPDecline:
				l.setPath(nil)
			case wire.TypePathOffer:
				l.probe(socket)
			}
		}
	}
}

// probe leaves it to silence to show a failure. A link that has been replaced must not draw the path back to itself.
func (l *link) probe(socket *udpSocket) {
	l.client.mu.Lock()
	current := l.client.link == l
	l.client.mu.Unlock()
	if current {
		_ = send(socket, wire.UDPHello{})
	}
}

// handlePacket delivers a datagram, and returns the type of any message that is good.
func (l *link) handlePacket(socket *udpSocket, b []byte) wire.Type {
	var drops Drops
	kind, body := socket.unwrap(b, &drops)
	c := l.client
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drops.Forged, c.drops.Replayed = c.drops.Forged+drops.Forged, c.drops.Replayed+drops.Replayed
	if c.drops.Incomplete += drops.Incomplete; kind == wire.TypeDatagram {
		_ = c.deliverLocked(body) // unlike a bad frame, a bad packet casts no doubt on the next
	}
	return kind
}

// setPath moves datagrams to a UDP socket, or with nil to the TCP connection.
func (l *link) setPath(socket *udpSocket) {
	c := l.client
	c.mu.Lock()
	moved := (l.udp == nil) != (socket == nil) && c.link == l && c.ended == nil
	l.udp = socket
	if moved {
		c.state.Path = PathTCP
		if socket != nil {
			c.state.Path = PathUDP
		}
		c.changed.Broadcast()
	}
	c.mu.Unlock()
	if moved {
		l.announcePath()
	}
}

// announcePath makes the relay deliver on our path even if we only listen: it follows the last datagram that
// we sent, and drops one that is addressed to ourselves. Each ping repeats this, as an announcement can be lost
// or be overtaken by a straggler on the old path.
func (l *link) announcePath() {
	l.send(wire.Datagram{Peer: l.welcome.Address})
}

// send sends a datagram on the present path, without waiting for the relay.
func (l *link) send(d wire.Datagram) {
	c := l.client
	c.mu.Lock()
	socket := l.udp
	if socket == nil {
		c.drops.SendQueue += uint64(l.outbox.datagrams.Push(d, maxQueueBytes, time.Now()))
		l.outbox.filled.Signal()
		c.mu.Unlock()
		return
	}
	c.mu.Unlock()

	if socket.sendDatagram(d) != nil {
		c.mu.Lock()
		c.drops.Offline++
		c.mu.Unlock()
	}
}
