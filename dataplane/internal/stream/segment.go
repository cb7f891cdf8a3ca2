package stream

import (
	"encoding/binary"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/cursor"
)

// State is what has happened at one end of a stream. Bits are set and never cleared.
type State uint8

// The bits of a State.
const (
	Opened   State = 1 << iota // the end exists
	Accepted                   // its owner has accepted the stream
	Closed                     // its owner has finished writing
	Reset                      // its owner has cut the stream, and reads no more; what it wrote before still counts
	Left                       // its owner, having closed, reads no more
	Gone                       // it has given up, or never knew the stream; nothing more will come from it
)

// Has reports whether any of the bits is set.
func (s State) Has(bits State) bool { return s&bits != 0 }

// Segment is all that one end knows, and perhaps some bytes. Every field only ever grows, so a segment may
// be lost, repeated or overtaken, and the next one makes up for it.
type Segment struct {
	State  State
	Seen   State             // the other end's state, as far as this end knows
	Reason wire.StreamReason // with Reset
	Ask    bool              // the other end is to answer
	Gap    bool              // the bytes at Ack are missing, and later ones have been sent

	Length uint64 // bytes written so far; final with Closed or Reset
	Ack    uint64 // bytes received without a gap
	Limit  uint64 // the offset up to which the other end may send
	Offset uint64 // of Data; with none, of the next bytes to be sent
	Data   []byte
}

// Opens reports whether the sender has yet to hear from the other end.
func (s Segment) Opens() bool { return s.Seen == 0 && !s.State.Has(Gone) }

// WantsAnswer reports whether an end that does not know the stream should say so.
func (s Segment) WantsAnswer() bool { return s.Ask || len(s.Data) > 0 }

const (
	askBit = 1 << iota
	gapBit
)

// AppendHead appends all but Data, which follows it on the wire.
func (s Segment) AppendHead(b []byte) []byte {
	var bits byte
	if s.Ask {
		bits |= askBit
	}
	if s.Gap {
		bits |= gapBit
	}
	b = append(b, byte(s.State), byte(s.Seen), byte(s.Reason), bits)
	for _, n := range [...]uint64{s.Length, s.Ack, s.Limit, s.Offset} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return b
}

// ReadSegment reads the rest of the input as a segment.
func ReadSegment(c *cursor.Cursor) Segment {
	s := Segment{State: State(c.U8()), Seen: State(c.U8()), Reason: wire.StreamReason(c.U8())}
	bits := c.U8()
	s.Ask, s.Gap = bits&askBit != 0, bits&gapBit != 0
	s.Length, s.Ack, s.Limit, s.Offset, s.Data = c.U64(), c.U64(), c.U64(), c.U64(), c.Rest()
	return s
}
