package client

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/fragment"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

// A udpSocket turns messages into packets for one local port and back, sealing and cutting them as the link has agreed.
type udpSocket struct {
	net.Conn
	link   *link
	sealer atomic.Pointer[seal.Sealer] // nil in the clear
	// splitting keeps a datagram's pieces together, as a relay joins only a few at once.
	splitting sync.Mutex

	// The reader's own.
	openers [2]*seal.Opener // of the present path and the one before
	pieces  fragment.Assembler
}

func (l *link) newUDPSocket(conn net.Conn) *udpSocket {
	s := &udpSocket{Conn: conn, link: l}
	if l.encrypted {
		s.sealer.Store(seal.NewSealer(s.key(), seal.NewPath(), seal.ToRelay))
	}
	return s
}

func (s *udpSocket) key() []byte { return []byte(s.link.extensions.UDPKey) }

func send[M wire.Message](s *udpSocket, m M) error {
	buffer := packetBuffers.Get().(*[maxPacket]byte)
	defer packetBuffers.Put(buffer)
	_, err := s.Write(seal.AppendPacket(buffer[:0], s.sealer.Load(), s.link.welcome.ClientID, s.link.welcome.UDPToken, m))
	return err
}

func (s *udpSocket) sendDatagram(d wire.Datagram) error {
	if s.link.extensions == nil || !fragment.Needed(d) {
		return send(s, d)
	}
	s.splitting.Lock()
	defer s.splitting.Unlock()
	for f := range fragment.Split(d, s.link.client.splitCount.Add(1)) {
		if err := send(s, f); err != nil {
			return err
		}
	}
	return nil
}

// unwrap returns the message that a packet holds or completes. The type is zero if there is none.
func (s *udpSocket) unwrap(packet []byte, drops *Drops) (wire.Type, []byte) {
	p, err := wire.ParsePacket(packet)
	if err != nil || p.ClientID != s.link.welcome.ClientID || p.Token != s.link.welcome.UDPToken {
		err = seal.ErrForged
	} else if s.link.encrypted {
		p.Type, p.Body, err = s.unseal(packet, p)
	}
	switch {
	case errors.Is(err, seal.ErrReplayed):
		drops.Replayed++
	case err != nil:
		drops.Forged++
	case p.Type != wire.TypeFragment:
		return p.Type, p.Body
	default:
		f, _ := wire.ParseFragment(p.Body) // one that is cut off has no count, and so makes no sense
		body, lost := s.pieces.Add(f, time.Now())
		if drops.Incomplete += uint64(lost); body != nil {
			return wire.TypeDatagram, body
		}
	}
	return 0, nil
}

// unseal takes up an offer only in place of the present path, so it never returns to one whose nonces are used.
func (s *udpSocket) unseal(packet []byte, p wire.Packet) (wire.Type, []byte, error) {
	sealed, err := wire.ParseSealed(p.Body)
	if err != nil || p.Type != wire.TypeSealed {
		return 0, nil, seal.ErrForged
	}
	for _, opener := range s.openers {
		if opener != nil && opener.Path == sealed.Path {
			return opener.Open(packet, sealed)
		}
	}
	opener := seal.NewOpener(s.key(), sealed.Path, seal.ToClient)
	kind, body, err := opener.Open(packet, sealed)
	if err != nil {
		return 0, nil, err
	}
	m, _ := wire.Parse(kind, body)
	if offer, ok := m.(wire.PathOffer); !ok || offer.Replaces != s.sealer.Load().Path {
		return 0, nil, seal.ErrReplayed
	}
	s.openers = [...]*seal.Opener{opener, s.openers[0]}
	s.sealer.Store(seal.NewSealer(s.key(), sealed.Path, seal.ToRelay))
	return kind, body, nil
}
