//go:build !linux && !darwin

package backlog

import "net"

// LimitUnsent does nothing, as this system has no such limit.
func LimitUnsent(*net.TCPConn) {}
