package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

// PinnedALPN is the protocol name by which a TLS client asks for the cluster's own key, and not a public certificate.
const PinnedALPN = "lanyard-pinned"

const fingerprintPrefix = "sha256:"

// Fingerprint identifies the key with which a cluster's relays answer TLS.
type Fingerprint [sha256.Size]byte

// FingerprintOf takes a public key as a SubjectPublicKeyInfo in DER.
func FingerprintOf(publicKey []byte) Fingerprint { return sha256.Sum256(publicKey) }

// ParseFingerprint reads what String writes, in any letter case. The error leaves the text out, as it may be a
// secret that was put in the wrong place.
func ParseFingerprint(text string) (Fingerprint, error) {
	digits, found := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), fingerprintPrefix)
	if b, err := hex.DecodeString(digits); found && err == nil && len(b) == sha256.Size {
		return Fingerprint(b), nil
	}
	return Fingerprint{}, errors.New(`want "sha256:" and 64 hexadecimal digits`)
}

func (f Fingerprint) String() string { return fingerprintPrefix + hex.EncodeToString(f[:]) }
