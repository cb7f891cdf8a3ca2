package link

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

// pinnedName is the name in every pinned certificate. What is checked is the certificate itself.
const pinnedName = "relay.lanyard.invalid"

// Pin is all that a client needs to call a pinned server: the one certificate to trust, and the key to present.
// A relay makes one at its start and gives it to the control plane alone, so nobody has to issue
// certificates for addresses that come and go.
type Pin struct {
	Certificate []byte `json:"certificate"` // DER
	Key         string `json:"key"`
}

// NewPinnedServer returns a server that only the holder of the Pin can call.
func NewPinnedServer() (*grpc.Server, Pin, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, Pin{}, err
	}
	certificate, err := selfSigned(private)
	if err != nil {
		return nil, Pin{}, err
	}
	pin := Pin{Certificate: certificate.Certificate[0], Key: rand.Text()}
	admit := func(ctx context.Context) error {
		if !SameSecret(Bearer(ctx), pin.Key) {
			return status.Error(codes.Unauthenticated, "only the control plane may call a relay")
		}
		return nil
	}
	return grpc.NewServer(
		grpc.Creds(credentials.NewServerTLSFromCert(certificate)),
		grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			if err := admit(ctx); err != nil {
				return nil, err
			}
			return handler(ctx, req)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
			if err := admit(stream.Context()); err != nil {
				return err
			}
			return handler(service, stream)
		}),
	), pin, nil
}

// selfSigned returns a certificate that is good for as long as the process lives, whatever any clock says.
func selfSigned(key crypto.Signer) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: pinnedName}, DNSNames: []string{pinnedName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

// DialOptions are those for calling the pinned server.
func (p Pin) DialOptions() ([]grpc.DialOption, error) {
	certificate, err := x509.ParseCertificate(p.Certificate)
	if err != nil {
		return nil, fmt.Errorf("the relay's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})),
		grpc.WithAuthority(pinnedName),
		WithKey(p.Key),
	}, nil
}
