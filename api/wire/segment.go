package wire

// EndState is what has happened at one end of an end-to-end stream. Bits are set and never cleared.
type EndState uint8

// The bits of an EndState.
const (
	EndOpened   EndState = 1 << iota // the end exists
	EndAccepted                      // its owner has accepted the stream
	EndClosed                        // its owner has finished writing
	EndReset                         // its owner has cut the stream, and reads no more; what it wrote before still counts
	EndLeft                          // its owner, having closed, reads no more
	EndGone                          // it has given up, or never knew the stream; nothing more will come from it
)

// Has reports whether any of the bits is set.
func (s EndState) Has(bits EndState) bool { return s&bits != 0 }

// MaxSegmentData is the most bytes of a stream in one Segment.
const MaxSegmentData = 16 << 10

// StreamName says which end-to-end stream is meant.
type StreamName struct {
	PeerID    uint32 // zero until the peer has answered the opening
	Peer      Addr
	PeerPort  uint16
	LocalPort uint16
	StreamID  uint32 // the opener's count, with FirstDeliveredStream added if the peer is the opener
}

// Delivered reports whether the peer opened the stream.
func (n StreamName) Delivered() bool { return n.StreamID >= FirstDeliveredStream }

// Segment is all that one end of an end-to-end stream knows, and perhaps some bytes. Every field only ever
// grows, so a segment may be lost, repeated or overtaken, and the next one makes up for it.
type Segment struct {
	StreamName

	State  EndState
	Seen   EndState     // the other end's state, as far as this end knows
	Reason StreamReason // with EndReset
	Ask    bool         // the other end is to answer
	Gap    bool         // the bytes at Ack are missing
	// Blocked says that Data ends at the other end's Limit.
	Blocked bool

	Length uint64 // bytes written so far; final with EndClosed or EndReset
	Ack    uint64 // bytes received without a gap
	Limit  uint64 // the offset up to which the other end may send
	Offset uint64 // of Data; with none, of the next bytes to be sent
	Data   []byte
}

const (
	askFlag = 1 << iota
	gapFlag
	blockedFlag
)

// Opens reports whether the sender has yet to hear from the other end.
func (s Segment) Opens() bool { return s.Seen == 0 && !s.State.Has(EndGone) }

// WantsAnswer reports whether an end that does not know the stream should say so.
func (s Segment) WantsAnswer() bool { return s.Ask || len(s.Data) > 0 }

// Gone is the answer of an end that does not know the stream.
func (s Segment) Gone() Segment { return Segment{StreamName: s.StreamName, State: EndGone} }

// Refusal is the answer of an end that does not take the opening.
func (s Segment) Refusal(reason StreamReason) Segment {
	return Segment{StreamName: s.StreamName, State: EndOpened | EndReset, Seen: EndOpened, Reason: reason}
}
