package udp

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/lanyard-relay/lanyard/internal/seal"
)

// Tokens makes the UDP token and the UDP key that go with a client id. Every relay of a cluster has the same key, so any
// of them can tell junk from a player's packet without looking anything up.
//
// The keyed hash is AES on one block, which is a pseudorandom function for inputs that short.
type Tokens struct {
	key    []byte
	cipher cipher.Block
}

// NewTokens takes the cluster's token key.
func NewTokens(key []byte) (Tokens, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return Tokens{}, fmt.Errorf("the cluster's token key: %w", err)
	}
	return Tokens{key: key, cipher: block}, nil
}

// For returns a client's token.
func (t Tokens) For(clientID uint32) uint32 { return t.using(new(tokenBlock), clientID) }

// tokenBlock is kept by whoever makes many tokens, because whatever is passed to a cipher.Block goes to the heap.
type tokenBlock [aes.BlockSize]byte

func (t Tokens) using(block *tokenBlock, clientID uint32) uint32 {
	clear(block[:])
	binary.BigEndian.PutUint32(block[:], clientID)
	t.cipher.Encrypt(block[:], block[:])
	return binary.BigEndian.Uint32(block[:])
}

// KeyFor returns the key that seals a client's packets.
func (t Tokens) KeyFor(clientID uint32) []byte {
	key, err := hkdf.Key(sha256.New, t.key, binary.BigEndian.AppendUint32(nil, clientID), "lanyard udp key", seal.KeySize)
	if err != nil {
		panic(err) // only for a length that HKDF cannot give
	}
	return key
}
