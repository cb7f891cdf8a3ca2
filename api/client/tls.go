package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// ErrUntrusted means that a client that is to encrypt could not make sure of its server, and so told it nothing.
var ErrUntrusted = errors.New("cannot trust the server")

// tlsConfig returns nil for a client that does not encrypt.
func tlsConfig(config Config, host string) (*tls.Config, error) {
	if config.Fingerprint == "" {
		if !config.Encrypt && config.RootCAs == nil {
			return nil, nil
		}
		return &tls.Config{ServerName: host, RootCAs: config.RootCAs}, nil
	}
	want, err := wire.ParseFingerprint(config.Fingerprint)
	if err != nil {
		return nil, fmt.Errorf("fingerprint: %w", err)
	}
	return &tls.Config{
		ServerName: host, NextProtos: []string{wire.PinnedALPN},
		InsecureSkipVerify: true, // the key is checked in place of the certificate
		VerifyConnection: func(state tls.ConnectionState) error {
			if got := wire.FingerprintOf(state.PeerCertificates[0].RawSubjectPublicKeyInfo); got != want {
				return fmt.Errorf("%w: its fingerprint is %v, and not %v; ask its operator which is right", ErrUntrusted, got, want)
			}
			return nil
		},
	}, nil
}

func startTLS(conn net.Conn, config *tls.Config) (net.Conn, error) {
	encrypted := tls.Client(conn, config)
	err := encrypted.Handshake()
	if errors.As(err, new(tls.RecordHeaderError)) {
		err = fmt.Errorf("%w: it does not offer encryption", ErrUntrusted)
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		err = fmt.Errorf("%w: %w; unless it has a public certificate, give its fingerprint", ErrUntrusted, err)
	}
	return encrypted, err
}
