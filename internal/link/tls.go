package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"sync/atomic"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/credentials"
)

// TLS is the PEM files for one end of one link. They are read again for each new connection, so a renewed
// certificate needs no restart. While they are unreadable or half replaced, the last good ones are used.
type TLS struct {
	prefix        string
	ca, cert, key string

	lastRoots atomic.Pointer[x509.CertPool]
	lastPair  atomic.Pointer[tls.Certificate]
}

// NewTLS returns files whose flags start with the prefix.
func NewTLS(prefix string) *TLS { return &TLS{prefix: prefix} }

// CAFlag adds --PREFIX-ca.
func (t *TLS) CAFlag(flags *pflag.FlagSet, peer string) *TLS {
	flags.StringVar(&t.ca, t.prefix+"-ca", "", "PEM file of the authority for "+peer+"'s certificate (default: the system's)")
	return t
}

// PairFlags adds --PREFIX-cert and --PREFIX-key.
func (t *TLS) PairFlags(flags *pflag.FlagSet, purpose string) *TLS {
	flags.StringVar(&t.cert, t.prefix+"-cert", "", "PEM file of the certificate "+purpose)
	flags.StringVar(&t.key, t.prefix+"-key", "", "PEM file of that certificate's key")
	return t
}

// HasCA reports whether an authority was given.
func (t *TLS) HasCA() bool { return t.ca != "" }

// HasPair reports whether a certificate was given.
func (t *TLS) HasPair() bool { return t.cert != "" }

// Check reads the files that were given.
func (t *TLS) Check() error {
	if (t.cert == "") != (t.key == "") {
		return fmt.Errorf("--%s-cert and --%[1]s-key go together", t.prefix)
	}
	if _, err := t.Roots(); err != nil {
		return err
	}
	_, err := t.Pair()
	return err
}

// Roots returns the authority, or nil for the system's.
func (t *TLS) Roots() (*x509.CertPool, error) {
	if t.ca == "" {
		return nil, nil
	}
	return lastGood(&t.lastRoots, func() (*x509.CertPool, error) {
		text, err := os.ReadFile(t.ca)
		if err != nil {
			return nil, fmt.Errorf("--%s-ca: %w", t.prefix, err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(withoutBOM(text)) {
			return nil, fmt.Errorf("--%s-ca: %s holds no PEM certificate", t.prefix, t.ca)
		}
		return roots, nil
	})
}

// Pair returns the certificate, which is empty if none was given.
func (t *TLS) Pair() (*tls.Certificate, error) {
	if t.cert == "" {
		return new(tls.Certificate), nil
	}
	return lastGood(&t.lastPair, func() (*tls.Certificate, error) {
		cert, certErr := os.ReadFile(t.cert)
		key, keyErr := os.ReadFile(t.key)
		pair, err := tls.X509KeyPair(withoutBOM(cert), withoutBOM(key))
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("--%s-cert and --%[1]s-key: %w", t.prefix, err)
		}
		return &pair, nil
	})
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

func lastGood[T any](last *atomic.Pointer[T], read func() (*T, error)) (*T, error) {
	fresh, err := read()
	if err == nil {
		last.Store(fresh)
	} else if fresh = last.Load(); fresh == nil {
		return nil, err
	}
	return fresh, nil
}

// Server is the configuration for a listener.
func (t *TLS) Server() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return t.Pair() }}
}

// Client is the credentials for a gRPC client.
func (t *TLS) Client() credentials.TransportCredentials {
	return reloading{TransportCredentials: credentials.NewTLS(nil), files: t}
}

// reloading exists because a tls.Config can take a new certificate by callback, but not a new authority.
type reloading struct {
	credentials.TransportCredentials
	files *TLS
}

func (r reloading) Clone() credentials.TransportCredentials { return r }

func (r reloading) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	roots, err := r.files.Roots()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(&tls.Config{
		RootCAs:              roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return r.files.Pair() },
	}).ClientHandshake(ctx, authority, conn)
}
