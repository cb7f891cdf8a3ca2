package registry

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/internal/link"
)

var (
	// ErrCurrentKey refuses to delete the key that signs new tickets.
	ErrCurrentKey = errors.New("it signs new tickets; rotate first")
	// ErrBadKey refuses a signing key that cannot be used.
	ErrBadKey = errors.New("unusable signing key")
)

// keyring is the cluster's secrets.
type keyring struct {
	// TokenKey is what members' UDP tokens, UDP keys and resume secrets are made from.
	TokenKey []byte `json:"tokenKey"`
	// Signing ends with the key that signs new tickets.
	Signing []SigningKey `json:"signing"`
	// ClusterKey is set once a backup has brought another than the one that is made from TokenKey.
	ClusterKey link.ClusterKey `json:"clusterKey,omitempty"`
}

// SigningKey signs tickets.
type SigningKey struct {
	ID      string             `json:"id"`
	Key     ed25519.PrivateKey `json:"key"`
	Created time.Time          `json:"created"`
}

func newKeyring() keyring {
	return keyring{TokenKey: randomBytes(32), Signing: []SigningKey{newSigningKey()}}
}

func newSigningKey() SigningKey {
	return SigningKey{ID: newKeyID(), Key: ed25519.NewKeyFromSeed(randomBytes(ed25519.SeedSize)), Created: time.Now().UTC()}
}

func newKeyID() string { return rand.Text()[:12] }

var isKeyID = regexp.MustCompile(`^[A-Z2-7]{12}$`).MatchString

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
			return fmt.Errorf("%w: %q has no id, or is not Ed25519", ErrBadKey, s.ID)
		}
	}
	if k.ClusterKey != nil {
		return k.ClusterKey.Check()
	}
	return nil
}

func (k keyring) index(id string) int {
	return slices.IndexFunc(k.Signing, func(s SigningKey) bool { return s.ID == id })
}

// TokenKey returns the key from which relays make UDP tokens.
func (r *Registry) TokenKey() []byte { return r.mirror.currentKeyring().TokenKey }

// ClusterKey returns the key with which relays answer players' TLS.
func (r *Registry) ClusterKey() link.ClusterKey {
	r.mirror.mu.Lock()
	defer r.mirror.mu.Unlock()
	return r.mirror.clusterKey
}

// SetClusterKey replaces it with one that has passed its Check.
func (r *Registry) SetClusterKey(ctx context.Context, key link.ClusterKey) error {
	return r.changeKeyring(ctx, func(k *keyring) error {
		k.ClusterKey = key
		return nil
	})
}

// SigningKey returns the key for new tickets.
func (r *Registry) SigningKey() (id string, key ed25519.PrivateKey) {
	keys := r.mirror.currentKeyring().Signing
	newest := keys[len(keys)-1]
	return newest.ID, newest.Key
}

// VerifyingKey returns nil for an id that is not the cluster's. That leads to a final Reject,
// so it asks etcd first: another replica may have made the key a moment ago.
func (r *Registry) VerifyingKey(ctx context.Context, id string) (_ ed25519.PublicKey, err error) {
	k := r.mirror.currentKeyring()
	if k.index(id) < 0 && isKeyID(id) {
		k, err = r.freshKeyring(ctx)
	}
	if i := k.index(id); i >= 0 && err == nil {
		return k.Signing[i].Key.Public().(ed25519.PublicKey), nil
	}
	return nil, err
}

// freshKeyring returns the outcome of a read that began after the call did. All who are waiting share one,
// so that a flood of forged tickets is no flood for etcd.
func (r *Registry) freshKeyring(ctx context.Context) (keyring, error) {
	for arrived := time.Now(); ; {
		reading := r.keyringReads.DoChan("", func() (any, error) {
			began := time.Now()
			k, _, err := r.readKeyring(context.WithoutCancel(ctx)) // others need it, even if this caller's client hangs up
			return keyringRead{k, began}, err
		})
		select {
		case <-ctx.Done():
			return keyring{}, ctx.Err()
		case result := <-reading:
			if read := result.Val.(keyringRead); !read.began.Before(arrived) {
				return read.keyring, result.Err
			}
		}
	}
}

type keyringRead struct {
	keyring keyring
	began   time.Time
}

// SigningKeys returns all signing keys, the current one last.
func (r *Registry) SigningKeys(ctx context.Context) ([]SigningKey, error) {
	k, _, err := r.readKeyring(ctx)
	return k.Signing, err
}

// RotateSigningKey makes a new key the current one.
func (r *Registry) RotateSigningKey(ctx context.Context) (SigningKey, error) {
	key := newSigningKey()
	return key, r.changeKeyring(ctx, func(k *keyring) error {
		k.Signing = append(k.Signing, key)
		return nil
	})
}

// DeleteSigningKey deletes a key other than the current one.
func (r *Registry) DeleteSigningKey(ctx context.Context, id string) error {
	return r.changeKeyring(ctx, func(k *keyring) error {
		i := k.index(id)
		if i < 0 {
			return ErrNotFound
		} else if i == len(k.Signing)-1 {
			return ErrCurrentKey
		}
		k.Signing = slices.Delete(k.Signing, i, i+1)
		return nil
	})
}

// AddSigningKeys adds those of the keys that are new, all or none, and leaves the current key current.
func (r *Registry) AddSigningKeys(ctx context.Context, keys []SigningKey) (added int, _ error) {
	err := r.changeKeyring(ctx, func(k *keyring) error {
		added = 0
		for _, key := range keys {
			switch i := k.index(key.ID); {
			case !isKeyID(key.ID) || len(key.Key) != ed25519.PrivateKeySize || !key.Key.Equal(ed25519.NewKeyFromSeed(key.Key.Seed())):
				return fmt.Errorf("%w: %q is damaged", ErrBadKey, key.ID)
			case i < 0:
				k.Signing, added = slices.Insert(k.Signing, len(k.Signing)-1, key), added+1
			case !k.Signing[i].Key.Equal(key.Key):
				return fmt.Errorf("%w: another key has the id %q", ErrBadKey, key.ID)
			}
		}
		slices.SortStableFunc(k.Signing[:len(k.Signing)-1], func(a, b SigningKey) int { return a.Created.Compare(b.Created) })
		return nil
	})
	return added, err
}

func (r *Registry) readKeyring(ctx context.Context) (k keyring, revision int64, _ error) {
	resp, err := r.get(ctx, keyringKey)
	if err != nil {
		return k, 0, err
	}
	if len(resp.Kvs) == 0 {
		return k, 0, fmt.Errorf("etcd has no %s", keyringKey)
	}
	if err := parseValue(resp.Kvs[0], &k); err != nil {
		return k, 0, err
	}
	return k, resp.Kvs[0].ModRevision, k.validate()
}

func (r *Registry) changeKeyring(ctx context.Context, change func(*keyring) error) error {
	for {
		k, revision, err := r.readKeyring(ctx)
		if err != nil {
			return err
		}
		if err := change(&k); err != nil {
			return err
		}
		resp, err := r.commit(ctx, []clientv3.Cmp{unchanged(keyringKey, revision)}, put(keyringKey, k))
		if err != nil {
			return err
		}
		if resp.Succeeded {
			return r.mirror.awaitRevision(ctx, resp.Header.Revision)
		}
	}
}
