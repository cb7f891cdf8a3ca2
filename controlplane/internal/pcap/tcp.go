package pcap

import (
	"math"
	"time"

	"github.com/gopacket/gopacket/layers"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// A connection is remembered for one to two generations after its last segment. One that is forgotten too soon is merely
// picked up again in the middle.
const (
	generationTime = time.Minute
	generationSize = 1 << 16
)

// windowScale keeps Wireshark from finding the made-up window full.
var windowScale = []layers.TCPOption{{OptionType: layers.TCPOptionKindWindowScale, OptionData: []byte{10}}}

// connections are the streams that have been seen.
type connections struct {
	recent, older map[streamKey]*connection
	since         time.Time
}

type streamKey struct {
	opener, acceptor endpoint
	id               uint32
}

type endpoint struct {
	address wire.Addr
	port    uint16
}

// connection is how much of a stream has been shown. A segment tells all that its sender knows, and TCP only what is new.
type connection struct {
	opener, acceptor side
	established      bool
	reset            bool
}

type side struct {
	endpoint
	first     uint32 // its initial sequence number
	sent, ack uint64 // as offsets in the stream, where a FIN counts as a byte
	finished  bool
}

func (cs *connections) framesOf(from wire.Addr, s wire.Segment, at time.Time) (frames []frame) {
	key := streamKey{endpoint{from, s.LocalPort}, endpoint{s.Peer, s.PeerPort}, s.StreamID &^ wire.FirstDeliveredStream}
	if s.Delivered() {
		key.opener, key.acceptor = key.acceptor, key.opener
	}
	if at.Sub(cs.since) > generationTime || len(cs.recent) >= generationSize {
		cs.recent, cs.older, cs.since = map[streamKey]*connection{}, cs.recent, at
	}
	c := cs.recent[key]
	if c == nil {
		c = cs.older[key]
	}
	if c == nil {
		if s.State.Has(wire.EndGone) {
			return nil
		}
		first := key.id * 2654435761 // which sets apart connections between the same ports
		c = &connection{opener: side{endpoint: key.opener, first: first}, acceptor: side{endpoint: key.acceptor, first: ^first}}
		if c.established = s.Offset > 0 || s.Ack > 0; !c.established {
			frames = append(frames, c.opener.frame(&c.acceptor, layers.TCP{SYN: true}, 0, nil))
		}
	}
	cs.recent[key] = c
	return append(frames, c.follow(s)...)
}

func (c *connection) follow(s wire.Segment) (frames []frame) {
	if c.reset {
		return nil
	}
	if !c.established && (s.State | s.Seen).Has(wire.EndAccepted) {
		c.established = true
		frames = append(frames,
			c.acceptor.frame(&c.opener, layers.TCP{SYN: true, ACK: true}, 0, nil), c.opener.frame(&c.acceptor, layers.TCP{ACK: true}, 0, nil))
	}
	from, to := &c.opener, &c.acceptor
	if s.Delivered() {
		from, to = to, from
	}
	ack, end := s.Ack, s.Offset+uint64(len(s.Data))
	if to.finished && s.Seen.Has(wire.EndClosed) && ack+1 == to.sent {
		ack++
	}
	acknowledges, finishes := ack > from.ack, !from.finished && s.State.Has(wire.EndClosed) && end == s.Length
	from.ack, from.sent = max(from.ack, ack), max(from.sent, end)
	if len(s.Data) > 0 || finishes {
		frames = append(frames, from.frame(to, layers.TCP{ACK: true, PSH: len(s.Data) > 0, FIN: finishes}, s.Offset, s.Data))
	} else if acknowledges {
		frames = append(frames, from.frame(to, layers.TCP{ACK: true}, from.sent, nil))
	}
	if finishes {
		from.finished, from.sent = true, end+1
	}
	cut := s.State.Has(wire.EndGone) || s.State.Has(wire.EndReset) && end == s.Length
	if c.reset = cut && (!from.finished || !to.finished); c.reset {
		frames = append(frames, from.frame(to, layers.TCP{RST: true, ACK: true}, from.sent, nil))
	}
	return frames
}

func (s *side) frame(to *side, tcp layers.TCP, offset uint64, data []byte) frame {
	tcp.SrcPort, tcp.DstPort, tcp.Window = layers.TCPPort(s.port), layers.TCPPort(to.port), math.MaxUint16
	if tcp.Seq = s.first + 1 + uint32(offset); tcp.SYN {
		tcp.Seq, tcp.Options = s.first, windowScale
	}
	if tcp.ACK {
		tcp.Ack = to.first + 1 + uint32(s.ack)
	}
	return ipFrame(s.address, to.address, mac(to.address), layers.IPProtocolTCP, &tcp, data)
}
