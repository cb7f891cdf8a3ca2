package registry

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"time"
)

// keyring is the cluster's secrets.
type keyring struct {
	// TokenKey keys the hash that makes a UDP token from a client id.
	TokenKey []byte `json:"tokenKey"`
	// Signing ends with the key that signs new tickets.
	Signing []signingKey `json:"signing"`
}

type signingKey struct {
	ID      string             `json:"id"`
	Key     ed25519.PrivateKey `json:"key"`
	Created time.Time          `json:"created"`
}

func newKeyring() keyring {
	return keyring{TokenKey: randomBytes(32), Signing: []signingKey{newSigningKey()}}
}

func newSigningKey() signingKey {
	return signingKey{
		ID:      rand.Text()[:12],
		Key:     ed25519.NewKeyFromSeed(randomBytes(ed25519.SeedSize)),
		Created: time.Now().UTC(),
	}
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func (k keyring) validate() error {
	if len(k.TokenKey) == 0 || len(k.Signing) == 0 {
		return errors.New("the keyring lacks its token key or its signing keys")
	}
	for _, s := range k.Signing {
		if s.ID == "" || len(s.Key) != ed25519.PrivateKeySize {
			return errors.New("the keyring has a signing key without an id, or one that is not Ed25519")
		}
	}
	return nil
}

// TokenKey returns the key from which relays make UDP tokens.
func (r *Registry) TokenKey() []byte { return r.mirror.currentKeyring().TokenKey }

// SigningKey returns the key for new tickets.
func (r *Registry) SigningKey() (id string, key ed25519.PrivateKey) {
	keys := r.mirror.currentKeyring().Signing
	newest := keys[len(keys)-1]
	return newest.ID, newest.Key
}

// VerifyingKey returns nil for an id that is not the cluster's.
func (r *Registry) VerifyingKey(id string) ed25519.PublicKey {
	for _, s := range r.mirror.currentKeyring().Signing {
		if s.ID == id {
			return s.Key.Public().(ed25519.PublicKey)
		}
	}
	return nil
}
