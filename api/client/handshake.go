package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

const (
	maxSecret = 255
	firstPing = 1
)

// An admission is a connection that has just been welcomed.
type admission struct {
	relay netip.AddrPort
	conn  net.Conn
	// writer and frames go through TLS if the connection is encrypted.
	writer    io.Writer
	frames    *wire.FrameReader
	encrypted bool

	welcome    wire.Welcome
	second     wire.Unknown     // the frame after that, as it came
	extensions *wire.Extensions // if it was that
	pingedAt   time.Time
	dialUDP    func(context.Context) (net.Conn, error) // nil if either side does without UDP
}

func (a *admission) handshake(hello wire.Hello, encryption *tls.Config, timeout time.Duration) (err error) {
	if err := a.conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	conn := a.conn
	if a.encrypted = encryption != nil; a.encrypted {
		if conn, err = startTLS(conn, encryption); err != nil {
			return err
		}
	}
	a.writer, a.frames = conn, wire.NewFrameReader(conn)

	first, answer, err := a.exchange(hello)
	if err != nil {
		return err
	}
	switch answer := answer.(type) {
	case wire.Welcome:
		a.welcome = answer
	case wire.Reject:
		return answer
	default:
		return fmt.Errorf("the first frame has type %#02x: is this a relay?", uint8(first.Type))
	}

	// Only the next frame shows whether the relay has the extensions, and a Ping makes sure that there is one.
	a.pingedAt = time.Now()
	if a.second, answer, err = a.exchange(wire.Ping{Nonce: firstPing}); err != nil {
		return err
	}
	if extensions, ok := answer.(wire.Extensions); ok && len(extensions.Secret) <= maxSecret {
		a.extensions = &extensions
	} else if ok {
		return fmt.Errorf("its secret has %d bytes, and the limit is %d", len(extensions.Secret), maxSecret)
	}
	return a.conn.SetDeadline(time.Time{})
}

// exchange sends a frame, and returns the next both as it came and decoded.
func (a *admission) exchange(m wire.Message) (wire.Unknown, wire.Message, error) {
	if _, err := a.writer.Write(wire.AppendFrame(nil, m)); err != nil {
		return wire.Unknown{}, nil, err
	}
	kind, body, err := a.frames.Next(wire.MaxFrame)
	if err != nil {
		return wire.Unknown{}, nil, err
	}
	answer, err := wire.Parse(kind, body)
	return wire.Unknown{Type: kind, Body: bytes.Clone(body)}, answer, err
}

// mayUseUDP is false for an encrypted connection that has no key to seal with.
func (a *admission) mayUseUDP() bool {
	return a.welcome.UDPPort != 0 && (!a.encrypted || a.extensions != nil && len(a.extensions.UDPKey) == seal.KeySize)
}
