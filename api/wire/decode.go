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

// ParseDatagram is Parse for the one message that is too frequent to allocate for.
func ParseDatagram(body []byte) (Datagram, error) {
	c := cursor.New(body)
	d := readDatagram(&c)
	if c.Short() {
		return Datagram{}, ErrTruncated
	}
	return d, nil
}

func readMessage(t Type, c *cursor.Cursor) Message {
	switch t {
	case TypeHello:
		return Hello{Version: c.U8(), Network: readString(c), Ticket: readString(c), Player: readString(c), Address: Addr(c.U32())}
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
	}
	return Unknown{Type: t, Body: c.Rest()}
}

func readDatagram(c *cursor.Cursor) Datagram {
	return Datagram{
		Proto: Proto(c.U8()), Peer: Addr(c.U32()), PeerPort: c.U16(), LocalPort: c.U16(),
		IPXType: c.U8(), Payload: c.Rest(),
	}
}

func readString(c *cursor.Cursor) string { return string(c.Bytes(int(c.U16()))) }
