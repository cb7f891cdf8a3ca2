// Package fragment carries large datagrams over UDP paths that drop IP fragments, by cutting them up itself.
package fragment

import (
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// pieceSize makes a sealed packet of 1,232 bytes, which is what any IPv6 path must carry.
	pieceSize = 1184
	// mostPieces holds the largest body that UDP could carry whole.
	mostPieces = 56
	// datagramFields is the bytes of a Datagram's body before its payload.
	datagramFields = 10
	// atOnce allows for some reordering.
	atOnce = 4
	// Wait is how long the pieces of a datagram may be apart.
	Wait = time.Second
)

var bodies = sync.Pool{New: func() any { return new([]byte) }}

// Needed reports whether d is too large for one packet.
func Needed(d wire.Datagram) bool { return datagramFields+len(d.Payload) > pieceSize }

// Split yields the pieces of a datagram that needs them. Each is valid until the next.
func Split(d wire.Datagram, id uint32) iter.Seq[wire.Fragment] {
	return func(yield func(wire.Fragment) bool) {
		message := bodies.Get().(*[]byte)
		defer bodies.Put(message)
		*message = wire.Append((*message)[:0], d)
		body := (*message)[1:]
		f := wire.Fragment{ID: id, Count: uint8((len(body) + pieceSize - 1) / pieceSize)}
		for f.Piece = range slices.Chunk(body, pieceSize) {
			if !yield(f) {
				return
			}
			f.Index++
		}
	}
}

// Assembler puts one sender's datagrams together again. The zero value is ready for use.
type Assembler struct{ slots []slot }

type slot struct {
	id      uint32
	count   uint8
	missing uint64 // a bit for each piece; none in a slot that is free
	beganAt time.Time
	body    []byte
}

// Add returns the Datagram's body that a piece completes, which is valid until the next call, or else nil.
// It also returns how many datagrams it has given up, a piece that makes no sense counting as one.
func (a *Assembler) Add(f wire.Fragment, now time.Time) (body []byte, lost int) {
	last := f.Index == f.Count-1
	if f.Index >= f.Count || f.Count > mostPieces || len(f.Piece) > pieceSize || len(f.Piece) < pieceSize && !last {
		return nil, 1
	}
	s, lost := a.slotFor(f, now)
	if s.missing&(1<<f.Index) == 0 {
		return nil, lost
	}
	s.missing &^= 1 << f.Index
	offset := int(f.Index) * pieceSize
	if copy(s.body[offset:], f.Piece); last {
		s.body = s.body[:offset+len(f.Piece)]
	}
	if s.missing != 0 {
		return nil, lost
	}
	return s.body, lost
}

// slotFor prefers the piece's own slot, then a free one, then a new one, and then the oldest.
func (a *Assembler) slotFor(f wire.Fragment, now time.Time) (_ *slot, lost int) {
	lost = a.Expire(now)
	if i := slices.IndexFunc(a.slots, func(s slot) bool { return s.missing != 0 && s.id == f.ID && s.count == f.Count }); i >= 0 {
		return &a.slots[i], lost
	}
	i := slices.IndexFunc(a.slots, func(s slot) bool { return s.missing == 0 })
	if i < 0 && len(a.slots) == atOnce {
		i, lost = 0, lost+1
	}
	var body []byte
	if i >= 0 {
		body = a.slots[i].body[:0]
		a.slots = slices.Delete(a.slots, i, i+1)
	}
	size := int(f.Count) * pieceSize
	a.slots = append(a.slots, slot{id: f.ID, count: f.Count, missing: 1<<f.Count - 1, beganAt: now, body: slices.Grow(body, size)[:size]})
	return &a.slots[len(a.slots)-1], lost
}

// Expire frees what has been kept for longer than Wait, and returns how many datagrams were incomplete.
func (a *Assembler) Expire(now time.Time) (lost int) {
	for len(a.slots) > 0 && now.Sub(a.slots[0].beganAt) > Wait {
		if a.slots[0].missing != 0 {
			lost++
		}
		a.slots = slices.Delete(a.slots, 0, 1)
	}
	return lost
}
