package session

import (
	"net"

	"golang.org/x/sys/unix"
)

// limitUnsent keeps a backlog in the outbox, where datagrams can overtake stream data and stale ones can be
// dropped, rather than in the kernel. Without it the connection works all the same.
func limitUnsent(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 2*writeSize)
		})
	}
}
