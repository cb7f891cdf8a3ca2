package session

import (
	"sync"
	"time"
)

// writeSize is about how much goes into one write. What is written can no longer be overtaken.
const writeSize = 16 << 10

var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Wake says that there is something to write. An idle player has no writer, and so one stack less.
func (s *Session) Wake() {
	if s.wakes.Add(1) == 1 {
		go s.write()
	}
}

// write leaves the session to the reader when the connection fails: the client's last frames may be unread.
func (s *Session) write() {
	for seen := s.wakes.Load(); seen > 0; seen = s.wakes.Add(-seen) {
		if s.ctx.Err() != nil || s.flush() != nil {
			close(s.unwritable) // and as wakes are left, no other writer starts
			return
		}
		if s.extended() {
			s.quiet.Reset(heartbeatEvery)
		}
	}
}

func (s *Session) flush() error {
	buffer := writeBuffers.Get().(*[]byte)
	defer writeBuffers.Put(buffer)
	for {
		*buffer = s.out.appendFrames((*buffer)[:0], writeSize, time.Now())
		*buffer = s.streams.AppendFrames(*buffer, writeSize)
		if len(*buffer) == 0 {
			return nil
		}
		if _, err := s.conn.Writer.Write(*buffer); err != nil {
			return err
		}
	}
}
