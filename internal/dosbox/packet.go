package dosbox

import (
	"encoding/binary"
	"net/netip"

	"github.com/lanyard-relay/lanyard/internal/cursor"
)

const (
	headerSize = 30
	// maxPacket is what DOSBox reads.
	maxPacket = 1424
	// tunnelSocket is where DOSBox itself registers, pings and answers pings.
	tunnelSocket = 2
)

// node is 02:00 and a member's address, as in the hook.
type node [6]byte

var (
	everyNode = node{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}
	// nobody is not zero, or an answer to it would look like a registration.
	nobody = node{5: 1}
)

func nodeOf(member netip.Addr) node {
	a := member.As4()
	return node{0x02, 0x00, a[0], a[1], a[2], a[3]}
}

// member is 255.255.255.255 for every node.
func (n node) member() (_ netip.Addr, ok bool) {
	a := netip.AddrFrom4([4]byte(n[2:]))
	return a, n == everyNode || n == nodeOf(a)
}

type address struct {
	network uint32
	node    node
	socket  uint16
}

// packet is an IPX packet, of which each UDP datagram holds one.
type packet struct {
	kind     uint8
	to, from address
	payload  []byte
}

// parsePacket goes by the datagram's length, since not every client fills in the header's.
func parsePacket(datagram []byte) (p packet, ok bool) {
	c := cursor.New(datagram)
	c.Bytes(5) // checksum, length and hops
	p.kind = c.U8()
	for _, a := range []*address{&p.to, &p.from} {
		a.network = c.U32()
		copy(a.node[:], c.Bytes(len(a.node)))
		a.socket = c.U16()
	}
	p.payload = c.Rest()
	return p, !c.Short()
}

func (p packet) bytes() []byte {
	be := binary.BigEndian
	b := append(be.AppendUint16([]byte{0xFF, 0xFF}, uint16(headerSize+len(p.payload))), 0, p.kind)
	for _, a := range []address{p.to, p.from} {
		b = be.AppendUint16(append(be.AppendUint32(b, a.network), a.node[:]...), a.socket)
	}
	return append(b, p.payload...)
}

func (p packet) registers() bool {
	return p.to == address{socket: tunnelSocket} && p.from == p.to
}

func (p packet) pings() bool { return p.to.node == everyNode && p.to.socket == tunnelSocket }
