package client

import "syscall"

// A portRange is the ports that are handed out when the caller names none.
type portRange struct{ first, size uint16 }

var (
	ipPorts    = portRange{49152, 1 << 14}  // IANA's dynamic ports
	ipxSockets = portRange{0x4000, 1 << 14} // Novell's dynamic sockets
)

// allSockets is bound by asking for it with an empty range.
const allSockets = 0

// ports says who has which port of one protocol.
type ports[T any] struct {
	bound map[uint16]T
	next  uint16 // goes round, so that a port rests before it is used again
}

// bind gives owner the port, or a free one out of dynamic if it is zero.
func (p *ports[T]) bind(port uint16, dynamic portRange, owner T) (uint16, error) {
	for tried := uint16(0); port == 0 && tried < dynamic.size; tried++ {
		if candidate := dynamic.first + p.next%dynamic.size; !p.taken(candidate) {
			port = candidate
		}
		p.next++
	}
	if port == 0 && dynamic.size > 0 || p.taken(port) {
		return 0, syscall.EADDRINUSE
	}
	if p.bound == nil {
		p.bound = map[uint16]T{}
	}
	p.bound[port] = owner
	return port, nil
}

func (p *ports[T]) taken(port uint16) bool {
	_, ok := p.bound[port]
	return ok
}

func (p *ports[T]) release(port uint16) { delete(p.bound, port) }
