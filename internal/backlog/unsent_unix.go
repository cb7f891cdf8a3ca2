//go:build linux || darwin

package backlog

import (
	"net"

	"golang.org/x/sys/unix"
)

// unsentBytes keeps a gigabit link busy for as long as it takes to wake its writer.
const unsentBytes = 32 << 10

// LimitUnsent keeps a connection's backlog out of the kernel, and so where datagrams can overtake stream data
// and stale ones can be dropped. Without it the connection works all the same.
func LimitUnsent(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
		})
	}
}
