// Package cursor reads big-endian fields from a byte slice, so that a decoder checks for a short input
// once, at its end.
package cursor

import "encoding/binary"

// Cursor is the unread part of an input. Past the end its methods return zero values.
type Cursor struct {
	rest  []byte
	short bool
}

// New returns a cursor at the start of b.
func New(b []byte) Cursor { return Cursor{rest: b} }

// Short reports whether any read went past the end.
func (c *Cursor) Short() bool { return c.short }

// Len is the number of unread bytes.
func (c *Cursor) Len() int { return len(c.rest) }

// Bytes reads n bytes without copying them.
func (c *Cursor) Bytes(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

// Rest reads all that is left without copying it.
func (c *Cursor) Rest() []byte { return c.Bytes(len(c.rest)) }

// U8 reads one byte.
func (c *Cursor) U8() uint8 { return c.number(1)[0] }

// U16 reads two bytes.
func (c *Cursor) U16() uint16 { return binary.BigEndian.Uint16(c.number(2)) }

// U32 reads four bytes.
func (c *Cursor) U32() uint32 { return binary.BigEndian.Uint32(c.number(4)) }

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 { return binary.BigEndian.Uint64(c.number(8)) }

var zeros [8]byte

func (c *Cursor) number(size int) []byte {
	if b := c.Bytes(size); b != nil {
		return b
	}
	return zeros[:size]
}
