package udp

import "net/netip"

// WantedBuffer is the size asked for each of a socket's buffers. The kernel charges about a kilobyte
// for even a small packet, and several players may send a burst of a thousand at once.
const WantedBuffer = 4 << 20

// largestPacket is more than UDP can carry.
const largestPacket = 1 << 16

// Port is a relay's UDP port. It replies from the address that a client sent to, as clients accept no other.
//
// Where the system allows, it is several sockets, and a packet goes to the one whose index is its token modulo their number.
type Port struct {
	sockets []*socket
	// Number is the port that the sockets are bound to.
	Number uint16
	// Buffer is the size of the receive buffer that the kernel granted.
	Buffer int
}

// Listen opens a port with up to the given number of sockets.
func Listen(address netip.AddrPort, sockets int) (*Port, error) {
	p := new(Port)
	if err := p.open(address, sockets); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close also ends the reads. The port may be closed already.
func (p *Port) Close() {
	for _, s := range p.sockets {
		s.close()
	}
}
