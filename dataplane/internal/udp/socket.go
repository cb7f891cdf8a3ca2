package udp

import (
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

// WantedBuffer is the size asked for each of the socket's buffers. The kernel charges about a kilobyte
// for even a small packet, and several players may send a burst of a thousand at once.
const WantedBuffer = 4 << 20

// Socket is a relay's UDP port. It replies from the address that a client sent to, as clients accept no other.
type Socket struct {
	conn *net.UDPConn
	raw  syscall.RawConn
	// Buffer is the size of the receive buffer that the kernel granted.
	Buffer int

	overruns uint32 // as last reported

	// Used by the one goroutine that reads.
	packet  [1 << 16]byte
	control [64]byte
}

// Listen opens a socket.
func Listen(network string, address netip.AddrPort) (*Socket, error) {
	conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	s := &Socket{conn: conn}
	if s.raw, err = conn.SyscallConn(); err == nil {
		err = s.prepare(address.Addr())
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

// Port is the port that the socket is bound to.
func (s *Socket) Port() uint16 { return uint16(s.conn.LocalAddr().(*net.UDPAddr).Port) }

// Close also ends a read.
func (s *Socket) Close() error { return s.conn.Close() }

// newOverruns returns how many packets the kernel has dropped since the last call.
func (s *Socket) newOverruns() int {
	before := s.overruns
	if total, known := s.kernelDrops(); known {
		s.overruns = total
	}
	return int(s.overruns - before)
}

var sendBuffers = sync.Pool{New: func() any { return new(sendBuffer) }}

func send[M wire.Message](s *Socket, route lan.Route, m M) error {
	b := sendBuffers.Get().(*sendBuffer)
	defer sendBuffers.Put(b)
	b.packet = seal.AppendPacket(b.packet[:0], route.Sealer, route.ClientID, route.Token, m)
	return s.write(b, route)
}
