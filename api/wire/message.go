// Package wire is the protocol between a client and a relay: its messages and their encoding.
// It opens no sockets and keeps no connection state. docs/protocol.md gives the rules that go with it.
//
// In every message "peer" and "local" are as the client sees them, whichever way the message travels.
package wire

import "fmt"

const (
	// Version is the protocol version that a Hello names.
	Version = 1
	// DefaultPort is a relay's TCP and UDP port unless it is told otherwise.
	DefaultPort = 41300
	// FirstDeliveredStream divides stream ids: a client numbers the streams it opens below it,
	// and a relay numbers those it delivers from it upward.
	FirstDeliveredStream = 0x8000_0000
)

// Type is the byte that says which message a body holds.
type Type uint8

// The message types of version 1.
const (
	TypeHello        Type = 0x01
	TypeWelcome      Type = 0x02
	TypeReject       Type = 0x03
	TypePeerJoined   Type = 0x04
	TypePeerLeft     Type = 0x05
	TypePing         Type = 0x06
	TypePong         Type = 0x07
	TypeDatagram     Type = 0x10
	TypeStreamOpen   Type = 0x20
	TypeStreamAccept Type = 0x21
	TypeStreamReject Type = 0x22
	TypeStreamData   Type = 0x23
	TypeStreamClose  Type = 0x24
	TypeLeave        Type = 0x30
	TypeUDPHello     Type = 0x41
	TypeUDPHelloAck  Type = 0x42
)

// Message is one of the message structs of this package, by value.
type Message interface {
	// appendTo appends the type and the body.
	appendTo(b []byte) []byte
}

// Hello asks to join a network. It is a client's first frame.
type Hello struct {
	Version uint8
	Network string
	Ticket  string
	Player  string
	Address Addr // the address that the client would like, or zero

	Extended bool   // it offers the extensions
	Secret   string // with Extended: from the [Extensions] of the membership to resume
	// PublicPorts, with Extended, are at most [MaxPublicPorts] ports to open to guests.
	PublicPorts []PublicPort
}

// Welcome admits a client as a member of a network.
type Welcome struct {
	ClientID   uint32
	UDPToken   uint32
	Address    Addr
	Netmask    Addr
	UDPPort    uint16 // zero when the relay takes no UDP
	IPXNetwork uint32
}

// Reject refuses a Hello for good: the client does not try again. It is also an error.
type Reject struct {
	Code    RejectCode
	Message string
}

func (m Reject) Error() string {
	return fmt.Sprintf("rejected (%v): %q", m.Code, m.Message)
}

// PeerJoined tells of another member of the network.
type PeerJoined struct {
	ClientID uint32
	Address  Addr
	Name     string
}

// PeerLeft tells that a member is gone.
type PeerLeft struct{ ClientID uint32 }

// Ping asks for a Pong with the same nonce. Either side may send one.
type Ping struct{ Nonce uint32 }

// Pong answers a Ping.
type Pong struct{ Nonce uint32 }

// MaxPayload is the most of a Datagram's payload that fits in one UDP packet over IPv4, beside both headers.
const MaxPayload = 65507 - 9 - 10

// Datagram is one UDP or IPX datagram of a game.
type Datagram struct {
	Proto     Proto
	Peer      Addr
	PeerPort  uint16
	LocalPort uint16
	IPXType   uint8 // relays pass it on untouched
	Payload   []byte
}

// StreamOpen starts a stream, which stands for one TCP connection of a game.
type StreamOpen struct {
	StreamID  uint32
	Peer      Addr
	PeerPort  uint16
	LocalPort uint16
}

// StreamAccept answers a StreamOpen that found a listener.
type StreamAccept struct{ StreamID uint32 }

// StreamReject refuses a stream, or resets one that was accepted.
type StreamReject struct {
	StreamID uint32
	Reason   StreamReason
}

// StreamData is the next bytes of a stream.
type StreamData struct {
	StreamID uint32
	Data     []byte
}

// StreamClose says that its sender has no more to send. The other direction stays open.
type StreamClose struct{ StreamID uint32 }

// Leave is a client's goodbye.
type Leave struct{}

// UDPHello tests the UDP path and keeps it open.
type UDPHello struct{}

// UDPHelloAck answers a UDPHello.
type UDPHelloAck struct{}

// Unknown is a message of a type that this package does not know. Readers ignore it.
type Unknown struct {
	Type Type
	Body []byte
}

// Proto says what kind of socket a datagram belongs to.
type Proto uint8

// The protocols that a Datagram can carry.
const (
	ProtoUDP Proto = 0
	ProtoIPX Proto = 1
)

// RejectCode says why a Hello was refused.
type RejectCode uint8

// The codes of a Reject.
const (
	RejectProtocol     RejectCode = 1
	RejectUnauthorized RejectCode = 2
	RejectNetworkFull  RejectCode = 3
	RejectBadRequest   RejectCode = 4
)

func (c RejectCode) String() string {
	switch c {
	case RejectProtocol:
		return "protocol"
	case RejectUnauthorized:
		return "unauthorized"
	case RejectNetworkFull:
		return "network full"
	case RejectBadRequest:
		return "bad request"
	}
	return fmt.Sprintf("code %d", uint8(c))
}

// StreamReason says why a stream was refused or reset.
type StreamReason uint8

// The reasons of a StreamReject.
const (
	StreamNoSuchPeer StreamReason = 1
	StreamRefused    StreamReason = 2
	StreamLimit      StreamReason = 3
)

func (r StreamReason) String() string {
	switch r {
	case StreamNoSuchPeer:
		return "no such peer"
	case StreamRefused:
		return "refused"
	case StreamLimit:
		return "limit"
	}
	return fmt.Sprintf("reason %d", uint8(r))
}
