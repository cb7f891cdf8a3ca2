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
		socket, err := l.dialUDP(ctx)
		if err != nil {
			sleep(ctx, probeTimeout)
			continue
		}
		if udp, ok := socket.(*net.UDPConn); ok {
			_ = udp.SetReadBuffer(socketBuffer) // a smaller one only loses more of a burst
		}
		stop := context.AfterFunc(ctx, func() { socket.Close() })
		l.readPackets(ctx, socket)
		stop()
		l.setPath(nil)
		socket.Close()
	}
}

// readPackets probes the relay and takes what it sends, until it stops answering. Only an acknowledgement
// counts as an answer: a datagram does not show that our own packets get through.
func (l *link) readPackets(ctx context.Context, socket net.Conn) {
	buffer := packetBuffers.Get().(*[maxPacket]byte)
	defer packetBuffers.Put(buffer)
	probe := wire.AppendPacket(nil, l.welcome.ClientID, l.welcome.UDPToken, wire.UDPHello{})

	for answered := time.Now(); time.Since(answered) < probeTimeout && ctx.Err() == nil; {
		_, _ = socket.Write(probe) // a failure shows as silence
		wait := min(probeInterval, probeTimeout-time.Since(answered))
		if socket.SetReadDeadline(time.Now().Add(wait)) != nil {
			sleep(ctx, wait)
			return
		}
		for {
			n, err := socket.Read(buffer[:])
			if err == nil && l.handlePacket(buffer[:n]) {
				answered = time.Now()
				l.setPath(socket)
			}
			// Other errors report an ICMP message, and the socket still works.
			if err != nil && (errors.Is(err, os.ErrDeadlineExceeded) || !sleep(ctx, errorPause)) {
				break
			}
		}
	}
}

// handlePacket delivers a datagram, or reports that the packet acknowledges a probe.
func (l *link) handlePacket(b []byte) (acknowledged bool) {
	p, err := wire.ParsePacket(b)
	if err != nil || p.ClientID != l.welcome.ClientID || p.Token != l.welcome.UDPToken {
		return false
	}
	if p.Type == wire.TypeDatagram {
		l.client.mu.Lock()
		defer l.client.mu.Unlock()
		_ = l.client.deliverLocked(p.Body) // unlike a bad frame, a bad packet casts no doubt on the next
	}
	return p.Type == wire.TypeUDPHelloAck
}

// setPath moves datagrams to a UDP socket, or with nil to the TCP connection.
func (l *link) setPath(socket net.Conn) {
	c := l.client
	c.mu.Lock()
	moved := (l.udp == nil) != (socket == nil) && l.lost == nil && c.ended == nil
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
		c.drops.SendQueue += l.outbox.datagrams.push(d)
		l.outbox.filled.Signal()
		c.mu.Unlock()
		return
	}
	c.mu.Unlock()

	buffer := packetBuffers.Get().(*[maxPacket]byte)
	defer packetBuffers.Put(buffer)
	if _, err := socket.Write(wire.AppendPacket(buffer[:0], l.welcome.ClientID, l.welcome.UDPToken, d)); err != nil {
		c.mu.Lock()
		c.drops.Offline++
		c.mu.Unlock()
	}
}
