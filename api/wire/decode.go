package wire

import (
	"errors"
	"fmt"

	"github.com/lanyard-relay/lanyard/internal/cursor"
)

// ErrTruncated means that a message or packet ends before its last field.
var ErrTruncated = errors.New("message is cut off")

// Packet is a UDP packet whose body has not been decoded.
type Packet struct {
	ClientID uint32
	Token    uint32
	Type     Type
	Body     []byte
}

// ParsePacket splits a UDP packet. The body shares b's memory.
func ParsePacket(b []byte) (Packet, error) {
	c := cursor.New(b)
	p := Packet{ClientID: c.U32(), Token: c.U32(), Type: Type(c.U8()), Body: c.Rest()}
	if c.Short() {
		return Packet{}, ErrTruncated
	}
	return p, nil
}

// Parse decodes the body of a frame or packet. Bytes after the last field are ignored, as later versions
// may add fields. Byte slices in the result share body's memory.
func Parse(t Type, body []byte) (Message, error) {
	c := cursor.New(body)
	m := readMessage(t, &c)
	if c.Short() {
		return nil, fmt.Errorf("type %#02x with %d bytes: %w", uint8(t), len(body), ErrTruncated)
	}
	return m, nil
}

// ParseDatagram is Parse for a message that is too frequent to allocate for.
func ParseDatagram(body []byte) (Datagram, error) {
	c := cursor.New(body)
	return whole(readDatagram(&c), &c)
}

// ParseSegment is like ParseDatagram.
func ParseSegment(body []byte) (Segment, error) {
	c := cursor.New(body)
	return whole(readSegment(&c), &c)
}

// ParseFragment is like ParseDatagram.
func ParseFragment(body []byte) (Fragment, error) {
	c := cursor.New(body)
	return whole(readFragment(&c), &c)
}

// ParseSealed is like ParseDatagram.
func ParseSealed(body []byte) (Sealed, error) {
	c := cursor.New(body)
	return whole(readSealed(&c), &c)
}

func whole[M Message](m M, c *cursor.Cursor) (none M, _ error) {
	if c.Short() {
		return none, ErrTruncated
	}
	return m, nil
}

func readMessage(t Type, c *cursor.Cursor) Message {
	switch t {
	case TypeHello:
		return readHello(c)
	case TypeWelcome:
		return Welcome{
			ClientID: c.U32(), UDPToken: c.U32(), Address: Addr(c.U32()), Netmask: Addr(c.U32()),
			UDPPort: c.U16(), IPXNetwork: c.U32(),
		}
	case TypeReject:
		return Reject{Code: RejectCode(c.U8()), Message: readString(c)}
	case TypePeerJoined:
		return PeerJoined{ClientID: c.U32(), Address: Addr(c.U32()), Name: readString(c)}
	case TypePeerLeft:
		return PeerLeft{ClientID: c.U32()}
	case TypePing:
		return Ping{Nonce: c.U32()}
	case TypePong:
		return Pong{Nonce: c.U32()}
	case TypeDatagram:
		return readDatagram(c)
	case TypeStreamOpen:
		return StreamOpen{StreamID: c.U32(), Peer: Addr(c.U32()), PeerPort: c.U16(), LocalPort: c.U16()}
	case TypeStreamAccept:
		return StreamAccept{StreamID: c.U32()}
	case TypeStreamReject:
		return StreamReject{StreamID: c.U32(), Reason: StreamReason(c.U8())}
	case TypeStreamData:
		return StreamData{StreamID: c.U32(), Data: c.Rest()}
	case TypeStreamClose:
		return StreamClose{StreamID: c.U32()}
	case TypeLeave:
		return Leave{}
	case TypeUDPHello:
		return UDPHello{}
	case TypeUDPHelloAck:
		return UDPHelloAck{}
	case TypeExtensions:
		return Extensions{MaxStreams: c.U32(), Secret: readString(c), UDPKey: readString(c), PublicPorts: readPublicPorts(c.Rest())}
	case TypeRoster:
		return readRoster(c)
	case TypeHeartbeat:
		return Heartbeat{}
	case TypeMove:
		return Move{}
	case TypeSegment:
		return readSegment(c)
	case TypeFragment:
		return readFragment(c)
	case TypeUDPDecline:
		return UDPDecline{}
	case TypeSealed:
		return readSealed(c)
	case TypePathOffer:
		return PathOffer{Replaces: c.U64()}
	}
	return Unknown{Type: t, Body: c.Rest()}
}

func readHello(c *cursor.Cursor) Hello {
	m := Hello{Version: c.U8(), Network: readString(c), Ticket: readString(c), Player: readString(c), Address: Addr(c.U32())}
	rest := cursor.New(c.Rest()) // which may end anywhere
	flags, _, secret := rest.U8(), rest.Bytes(6), readString(&rest)
	if flags&extendedFlag != 0 && !rest.Short() {
		m.Extended, m.Secret, m.PublicPorts = true, secret, readPublicPorts(rest.Rest())
	}
	return m
}

// readPublicPorts takes a list that is cut off for none, as it is optional.
func readPublicPorts(b []byte) (ports []PublicPort) {
	c := cursor.New(b)
	for range c.U8() {
		port, public, protocols := c.U16(), c.U16(), c.U8()
		ports = append(ports, PublicPort{port, public, protocols&udpFlag != 0, protocols&tcpFlag != 0})
	}
	if c.Short() {
		return nil
	}
	return ports
}

func readRoster(c *cursor.Cursor) (m Roster) {
	for c.Len() >= 4 {
		m.ClientIDs = append(m.ClientIDs, c.U32())
	}
	return m
}

func readSegment(c *cursor.Cursor) Segment {
	s := Segment{
		StreamName: StreamName{PeerID: c.U32(), Peer: Addr(c.U32()), PeerPort: c.U16(), LocalPort: c.U16(), StreamID: c.U32()},
		State:      EndState(c.U8()), Seen: EndState(c.U8()), Reason: StreamReason(c.U8()),
	}
	flags := c.U8()
	s.Ask, s.Gap, s.Blocked = flags&askFlag != 0, flags&gapFlag != 0, flags&blockedFlag != 0
	s.Length, s.Ack, s.Limit, s.Offset, s.Data = c.U64(), c.U64(), c.U64(), c.U64(), c.Rest()
	return s
}

func readFragment(c *cursor.Cursor) Fragment {
	return Fragment{ID: c.U32(), Index: c.U8(), Count: c.U8(), Piece: c.Rest()}
}

func readSealed(c *cursor.Cursor) Sealed {
	return Sealed{Path: c.U64(), Counter: c.U64(), Box: c.Rest()}
}

func readDatagram(c *cursor.Cursor) Datagram {
	return Datagram{
		Proto: Proto(c.U8()), Peer: Addr(c.U32()), PeerPort: c.U16(), LocalPort: c.U16(),
		IPXType: c.U8(), Payload: c.Rest(),
	}
}

func readString(c *cursor.Cursor) string { return string(c.Bytes(int(c.U16()))) }
