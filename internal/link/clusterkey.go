package link

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// ClusterKey is the private key with which all of a cluster's relays answer players' TLS. It is a P-256 scalar,
// as that is the curve that every TLS library can verify.
type ClusterKey []byte

// DeriveClusterKey makes a key from a random secret, which the key does not give away.
func DeriveClusterKey(secret []byte) ClusterKey {
	for attempt := 0; ; attempt++ {
		k, err := hkdf.Key(sha256.New, secret, nil, fmt.Sprint("lanyard cluster key ", attempt), 32)
		if err == nil && ClusterKey(k).Check() == nil { // all but one in four billion
			return k
		}
	}
}

func (k ClusterKey) parse() (*ecdsa.PrivateKey, error) {
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), k)
	if err != nil {
		return nil, fmt.Errorf("the cluster key: %w", err)
	}
	return private, nil
}

// Check finds a key that is damaged.
func (k ClusterKey) Check() error {
	_, err := k.parse()
	return err
}

// Fingerprint is what players know the key by.
func (k ClusterKey) Fingerprint() (wire.Fingerprint, error) {
	private, err := k.parse()
	if err != nil {
		return wire.Fingerprint{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(private.Public())
	return wire.FingerprintOf(public), err
}

// Certificate returns one that holds the key and nothing else of note.
func (k ClusterKey) Certificate() (*tls.Certificate, error) {
	private, err := k.parse()
	if err != nil {
		return nil, err
	}
	return selfSigned(private)
}
