package link

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// WithBearer sends with each call the key that get returns at that time, unless it is empty.
func WithBearer(get func() (string, error)) grpc.DialOption {
	return grpc.WithPerRPCCredentials(bearer(get))
}

// WithKey is WithBearer for a key that never changes.
func WithKey(key string) grpc.DialOption {
	return WithBearer(func() (string, error) { return key, nil })
}

type bearer func() (string, error)

// RequireTransportSecurity leaves that to the programs, which allow clear text on loopback and with --insecure.
func (bearer) RequireTransportSecurity() bool { return false }

func (get bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	key, err := get()
	if key == "" {
		return nil, err
	}
	return map[string]string{"authorization": "Bearer " + key}, err
}

// Bearer returns the key that came with a call, or an empty string.
func Bearer(ctx context.Context) string {
	for _, value := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		if scheme, key, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(key)
		}
	}
	return ""
}

// SameSecret compares in a time that gives away neither the content of a secret nor its length.
func SameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
