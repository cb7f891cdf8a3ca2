//go:build !linux

package session

import "net"

func limitUnsent(*net.TCPConn) {}
