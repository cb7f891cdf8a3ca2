package client

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// Conn is a stream: a TCP connection on the virtual LAN. Its addresses are [*net.TCPAddr].
//
// Read returns [io.EOF] only if the peer finished sending and every byte has been read. A stream that was cut
// yields the bytes that did arrive, and then [syscall.ECONNRESET].
//
// A stream that is not read slows its own writer, and nothing else. Only with a plain version 1 server does one with
// 1 MiB unread hold up the others, and get reset if none of that is read for 20 seconds.
type Conn struct {
	member        *membership
	key           streamKey
	local, remote netip.AddrPort

	// Guarded by mu, which is the client's.
	mu                          *sync.Mutex
	changed                     sync.Cond
	in, out                     bytes.Buffer
	readDeadline, writeDeadline deadline
	writing                     bool  // a Write is under way, and others wait so that their bytes do not mingle
	writeClosed                 bool  // by CloseWrite or Close
	closed                      bool  // by Close
	failed                      error // why the stream ended early
	protocolState
}

var _ net.Conn = (*Conn)(nil)

// Read implements [net.Conn].
func (s *Conn) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.closed:
			return 0, s.opError("read", net.ErrClosed)
		case s.readDeadline.passed():
			return 0, s.opError("read", os.ErrDeadlineExceeded)
		case s.in.Len() > 0 || len(p) == 0:
			defer s.refillLocked()
			return s.in.Read(p)
		case s.peerFinished:
			return 0, io.EOF
		case s.failed != nil:
			return 0, s.opError("read", s.failed)
		}
		s.changed.Wait()
	}
}

func (s *Conn) refillLocked() {
	if s.tunnel == nil {
		s.changed.Broadcast() // for the link's reader
	} else if !s.forgotten && s.pullLocked() {
		s.scheduleLocked()
	}
}

// Write implements [net.Conn].
func (s *Conn) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitWriteLocked(func() bool { return !s.writing }); err != nil {
		return 0, err
	}
	s.writing = true
	defer func() {
		s.writing = false
		s.changed.Broadcast()
	}()

	written := 0
	for written < len(p) {
		if err := s.awaitWriteLocked(func() bool { return s.out.Len() < sendBuffer }); err != nil {
			return written, err
		}
		n := min(len(p)-written, sendBuffer-s.out.Len())
		s.out.Write(p[written : written+n])
		written += n
		s.scheduleLocked()
	}
	return written, nil
}

func (s *Conn) awaitWriteLocked(ready func() bool) error {
	for {
		switch {
		case s.closed:
			return s.opError("write", net.ErrClosed)
		case s.writeDeadline.passed():
			return s.opError("write", os.ErrDeadlineExceeded)
		case s.failed != nil:
			return s.opError("write", s.failed)
		case s.writeClosed:
			return s.opError("write", syscall.EPIPE)
		case ready():
			return nil
		}
		s.changed.Wait()
	}
}

// CloseWrite tells the peer that nothing follows what has been written. Reading goes on.
func (s *Conn) CloseWrite() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return s.opError("close", net.ErrClosed)
	case s.failed != nil:
		return s.opError("close", s.failed)
	}
	s.finishLocked()
	return nil
}

// Close returns at once. What has been written is still delivered, and ends in [io.EOF] at the peer. As in TCP,
// a peer that goes on writing is then reset.
func (s *Conn) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return s.opError("close", net.ErrClosed)
	}
	s.closed, s.in = true, bytes.Buffer{}
	s.readDeadline.clear()
	s.writeDeadline.clear()
	if s.finishLocked(); s.tunnel == nil {
		s.lingerLocked()
	}
	return nil
}

// Abort is Close for a stream that is not complete. The peer gets what has been written, and then a reset.
func (s *Conn) Abort() error {
	s.mu.Lock()
	s.resetLocked(net.ErrClosed)
	s.mu.Unlock()
	return s.Close()
}

// LocalAddr implements [net.Conn].
func (s *Conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(s.local) }

// RemoteAddr implements [net.Conn].
func (s *Conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(s.remote) }

// SetDeadline implements [net.Conn].
func (s *Conn) SetDeadline(t time.Time) error {
	return s.setDeadlines(t, &s.readDeadline, &s.writeDeadline)
}

// SetReadDeadline implements [net.Conn].
func (s *Conn) SetReadDeadline(t time.Time) error { return s.setDeadlines(t, &s.readDeadline) }

// SetWriteDeadline implements [net.Conn].
func (s *Conn) SetWriteDeadline(t time.Time) error { return s.setDeadlines(t, &s.writeDeadline) }

func (s *Conn) setDeadlines(t time.Time, deadlines ...*deadline) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return s.opError("set", net.ErrClosed)
	}
	for _, d := range deadlines {
		d.set(t, &s.changed)
	}
	return nil
}

func (s *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: err}
}
