package udp

import (
	"errors"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a blocking one, and so unknown to Go's poller. At the rates of real games, the poller would add
// more than half to the cost of a packet.
type socket struct {
	file   *os.File
	raw    syscall.RawConn
	closed atomic.Bool
	// segments says that the kernel cuts a run of packets up by itself (UDP_SEGMENT).
	segments atomic.Bool
	overruns uint32 // as last reported

	readsSingly bool // the reader's own
}

func (p *Port) open(address netip.AddrPort, count int) error {
	first, err := p.add(address, false)
	if err != nil {
		return err
	}
	// Only a socket that has its port is made to share it. So the port is nobody else's, and another relay cannot join it.
	if count == 1 || unix.SetsockoptInt(first, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) != nil {
		return nil //nolint:nilerr // one socket will do
	}
	for err == nil && len(p.sockets) < count {
		_, err = p.add(netip.AddrPortFrom(address.Addr(), p.Number), true)
	}
	if err != nil || steer(first, count) != nil {
		(&Port{sockets: p.sockets[1:]}).Close()
		p.sockets = p.sockets[:1]
	}
	return nil
}

// steer has the kernel choose among the port's sockets by a packet's token, which stays when a client's address changes.
func steer(fd, count int) error {
	const tokenOffset = 4
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: tokenOffset},
		{Code: unix.BPF_ALU | unix.BPF_MOD | unix.BPF_K, K: uint32(count)},
		{Code: unix.BPF_RET | unix.BPF_A},
	}
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
}

func (p *Port) add(address netip.AddrPort, shares bool) (fd int, err error) {
	var name sockaddr
	name.set(address)
	if fd, err = unix.Socket(int(name.Family), unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	s := &socket{file: os.NewFile(uintptr(fd), "udp")}
	if s.raw, err = s.file.SyscallConn(); err != nil {
		return 0, errors.Join(err, s.file.Close())
	}
	p.sockets = append(p.sockets, s)
	if p.Buffer, err = prepare(fd, address.Addr(), shares); err != nil {
		return 0, os.NewSyscallError("setsockopt", err)
	}
	size := uint32(unsafe.Sizeof(name))
	if _, _, errno := unix.Syscall(unix.SYS_BIND, uintptr(fd), uintptr(unsafe.Pointer(&name)), uintptr(size)); errno != 0 {
		return 0, os.NewSyscallError("bind", errno)
	}
	if _, _, errno := unix.Syscall(unix.SYS_GETSOCKNAME, uintptr(fd), uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&size))); errno != 0 {
		return 0, os.NewSyscallError("getsockname", errno)
	}
	p.Number = name.get().Port()
	_, err = unix.GetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT)
	s.segments.Store(err == nil)
	return fd, nil
}

// prepare sizes the buffers, and asks for each packet's destination if the socket has no one address.
func prepare(fd int, bound netip.Addr, shares bool) (buffer int, err error) {
	for forced, plain := range map[int]int{unix.SO_RCVBUFFORCE: unix.SO_RCVBUF, unix.SO_SNDBUFFORCE: unix.SO_SNDBUF} {
		if unix.SetsockoptInt(fd, unix.SOL_SOCKET, forced, WantedBuffer) != nil {
			_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, plain, WantedBuffer) // the result shows what came of it
		}
	}
	buffer, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	set := func(level, option, value int) { err = errors.Join(err, unix.SetsockoptInt(fd, level, option, value)) }
	if shares {
		set(unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}
	switch {
	case !bound.IsUnspecified():
	case bound.Is4():
		set(unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
	default:
		set(unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
		set(unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0)
	}
	return buffer / 2, err // the kernel reports twice what it was asked for
}

func (s *socket) close() {
	s.closed.Store(true)
	// This wakes the reader, though it fails for a socket that is not connected.
	_ = s.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RD) })
	s.file.Close()
}

// newOverruns returns how many packets the kernel has dropped since the last call.
func (s *socket) newOverruns() int {
	before := s.overruns
	_ = s.raw.Control(func(fd uintptr) { // a closed socket has no new ones
		var info [unix.SK_MEMINFO_VARS]uint32
		size := uint32(unsafe.Sizeof(info))
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_MEMINFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			s.overruns = info[unix.SK_MEMINFO_DROPS]
		}
	})
	return int(s.overruns - before)
}
