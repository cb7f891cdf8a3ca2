package pairing

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
)

// A handshake is the magic, four bytes that nobody checks, the GUID, a MAC, and anything after that.
const (
	magic       = "\x04\xb2\x80\x00"
	guidAt      = 8
	macAt       = guidAt + len(guid{})
	leastLength = macAt + sha256.Size
)

type guid [16]byte

// parseHandshake reports whether a datagram is a good handshake. The MAC covers all of it, with zeros in its own place.
func parseHandshake(datagram, key []byte) (_ guid, ok bool) {
	if len(datagram) < leastLength || !bytes.HasPrefix(datagram, []byte(magic)) {
		return guid{}, false
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(datagram[:macAt])
	mac.Write(make([]byte, sha256.Size))
	mac.Write(datagram[leastLength:])
	id := guid(datagram[guidAt:])
	return id, id != guid{} && hmac.Equal(mac.Sum(nil), datagram[macAt:leastLength])
}
