package wire

// The message types of Lanyard's extensions.
const (
	TypeExtensions Type = 0xA0
	TypeRoster     Type = 0xA1
	TypeHeartbeat  Type = 0xA2
	TypeMove       Type = 0xA3
	TypeSegment    Type = 0xA4
	TypeFragment   Type = 0xB0
	TypeUDPDecline Type = 0xB1
	TypeSealed     Type = 0xB2
	TypePathOffer  Type = 0xB3
)

// extendedFlag is the bit of a Hello's flags that offers the extensions.
const extendedFlag = 0x80

// Extensions follows a Welcome at once if the relay takes up the Hello's offer.
type Extensions struct {
	MaxStreams uint32
	Secret     string // resumes the membership at any relay
	UDPKey     string // seals UDP; empty unless the connection is encrypted
	// PublicPorts are those of the Hello, each with its public number.
	PublicPorts []PublicPort
}

// MaxPublicPorts is the most that a message can list.
const MaxPublicPorts = 64

// PublicPort lets guests, who have no client, reach one port of a member through a real port of every relay.
type PublicPort struct {
	Port uint16 // the member's own
	// Public is the relays' port, for both protocols. In a Hello, zero asks for any.
	Public   uint16
	UDP, TCP bool
}

// The bits of a PublicPort's protocols.
const (
	udpFlag = 1
	tcpFlag = 2
)

// Roster lists the other members, so that a client that has resumed can tell who has left meanwhile.
type Roster struct{ ClientIDs []uint32 }

// Heartbeat is what a relay sends in a second in which it has nothing else.
type Heartbeat struct{}

// Move asks a client to resume at another relay, and to keep using this one until then.
type Move struct{}

// Fragment is a piece of the body of a Datagram that is too large for one packet.
type Fragment struct {
	ID           uint32 // the same for all pieces of one datagram
	Index, Count uint8
	Piece        []byte
}

// UDPDecline asks a client to send its datagrams over TCP, and to try UDP again from a new port.
type UDPDecline struct{}

// Sealed is another message, encrypted under the key of one UDP path.
type Sealed struct {
	Path, Counter uint64
	Box           []byte
}

// PathOffer comes sealed on a new path, which the client is to use in place of the one that it names.
type PathOffer struct{ Replaces uint64 }
