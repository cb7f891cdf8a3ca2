// Package seal encrypts UDP packets between a client and a relay. Each direction of each path has a key of its
// own, so whoever makes a path new at random can count its packets from zero and never repeat a nonce.
package seal

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// KeySize is the length of a member's key.
const KeySize = 32

// Direction is the way that a packet travels.
type Direction string

// The directions, as they go into a path's keys.
const (
	ToRelay  Direction = "lanyard to relay"
	ToClient Direction = "lanyard to client"
)

// The reasons for which a packet is not opened.
var (
	ErrForged   = errors.New("the packet was altered, or sealed with another key")
	ErrReplayed = errors.New("the packet has come before, or is too old to tell")
)

var be = binary.BigEndian

// NewPath returns a path that nobody has used.
func NewPath() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return be.Uint64(b[:])
}

func newCipher(key []byte, path uint64, direction Direction) cipher.AEAD {
	derived, err := hkdf.Key(sha256.New, key, be.AppendUint64(nil, path), string(direction), chacha20poly1305.KeySize)
	if err != nil {
		panic(err) // only for a length that HKDF cannot give
	}
	aead, err := chacha20poly1305.New(derived)
	if err != nil {
		panic(err) // only for a key of the wrong length
	}
	return aead
}

func appendNonce(b []byte, counter uint64) []byte {
	return be.AppendUint64(append(b, 0, 0, 0, 0), counter)
}

// Sealer is the sending end of one direction of a path. There must be no second. It is safe for concurrent use.
type Sealer struct {
	Path uint64
	aead cipher.AEAD
	sent atomic.Uint64
}

// NewSealer takes a member's key.
func NewSealer(key []byte, path uint64, direction Direction) *Sealer {
	return &Sealer{Path: path, aead: newCipher(key, path, direction)}
}

// AppendPacket is [wire.AppendPacket] with m sealed, or in the clear if s is nil.
func AppendPacket[M wire.Message](b []byte, s *Sealer, clientID, token uint32, m M) []byte {
	if s == nil {
		return wire.AppendPacket(b, clientID, token, m)
	}
	start, counter := len(b), s.sent.Add(1)-1
	b = wire.AppendPacket(b, clientID, token, wire.Sealed{Path: s.Path, Counter: counter})
	box := len(b)
	// The nonce goes behind the place for the tag, as a variable of its own would be allocated.
	b = slices.Grow(wire.Append(b, m), chacha20poly1305.Overhead+chacha20poly1305.NonceSize)
	nonce := appendNonce(b[len(b):][chacha20poly1305.Overhead:chacha20poly1305.Overhead], counter)
	return s.aead.Seal(b[:box], nonce, b[box:], b[start:box])
}

// Opener is the receiving end of one direction of a path. It is not safe for concurrent use.
type Opener struct {
	Path  uint64
	aead  cipher.AEAD
	nonce [chacha20poly1305.NonceSize]byte
	seen  window
}

// NewOpener takes a member's key.
func NewOpener(key []byte, path uint64, direction Direction) *Opener {
	return &Opener{Path: path, aead: newCipher(key, path, direction)}
}

// Open returns the message in a whole packet, whose body has been parsed as sealed. It overwrites the packet.
func (o *Opener) Open(packet []byte, sealed wire.Sealed) (_ wire.Type, body []byte, _ error) {
	header := packet[:len(packet)-len(sealed.Box)]
	message, err := o.aead.Open(sealed.Box[:0], appendNonce(o.nonce[:0], sealed.Counter), sealed.Box, header)
	switch {
	case err != nil || len(message) == 0:
		return 0, nil, ErrForged
	case !o.seen.add(sealed.Counter):
		return 0, nil, ErrReplayed
	}
	return wire.Type(message[0]), message[1:], nil
}
