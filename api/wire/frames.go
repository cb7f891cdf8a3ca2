package wire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"
)

var (
	// ErrEmptyFrame means a frame of length zero, which ends a connection.
	ErrEmptyFrame = errors.New("frame of length zero")
	// ErrFrameTooLarge means a frame beyond the limit that its reader set.
	ErrFrameTooLarge = errors.New("frame too large")
)

// smallFrames is a FrameReader's own buffer. It holds a Hello or any ordinary datagram, and is small
// because a relay has one for every idle player.
const smallFrames = 2048

var largeFrames = sync.Pool{New: func() any { return new([MaxFrame]byte) }}

// FrameReader cuts a byte stream into frames.
type FrameReader struct {
	in    *bufio.Reader
	large *[MaxFrame]byte // on loan while the caller holds a frame that is larger than smallFrames
}

// NewFrameReader returns a FrameReader that reads ahead in r.
func NewFrameReader(r io.Reader) *FrameReader {
	return &FrameReader{in: bufio.NewReaderSize(r, smallFrames)}
}

// Next returns the next frame, whose type and body may take up to limit bytes. The body is valid until the
// next call. The error is io.EOF only between frames, and ErrFrameTooLarge comes with the frame's type.
// After any error the reader is of no more use.
func (r *FrameReader) Next(limit int) (Type, []byte, error) {
	if r.large != nil {
		largeFrames.Put(r.large)
		r.large = nil
	}
	if _, err := r.in.Peek(1); err != nil {
		return 0, nil, err
	}
	header, err := r.read(2, limit)
	if err != nil {
		return 0, nil, err
	}
	size := int(be.Uint16(header))
	if size == 0 {
		return 0, nil, ErrEmptyFrame
	}
	if size > limit {
		kind, err := r.read(1, limit)
		if err != nil {
			return 0, nil, err
		}
		return Type(kind[0]), nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrFrameTooLarge, size, limit)
	}
	frame, err := r.read(size, limit)
	if err != nil {
		return 0, nil, err
	}
	return Type(frame[0]), frame[1:], nil
}

// read returns n bytes from within a frame.
func (r *FrameReader) read(n, limit int) (b []byte, err error) {
	if n > smallFrames {
		b = r.room(n, limit)
		_, err = io.ReadFull(r.in, b)
	} else if b, err = r.in.Peek(n); err == nil {
		_, err = r.in.Discard(n)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return b, err
}

// room never takes more memory than limit, which is all that a stranger's unfinished Hello may hold.
func (r *FrameReader) room(n, limit int) []byte {
	if limit < MaxFrame {
		return make([]byte, n)
	}
	r.large = largeFrames.Get().(*[MaxFrame]byte)
	return r.large[:n]
}
