//go:build linux

package testbed

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificates are the PEM files of a private authority, and of one certificate from it that is good for
// 127.0.0.1 both as a server and as a client.
type Certificates struct{ CA, Cert, Key string }

// NewCertificates makes an authority that has nothing to do with any other.
func NewCertificates(t testing.TB) Certificates {
	t.Helper()
	dir := t.TempDir()
	c := Certificates{CA: filepath.Join(dir, "ca.crt"), Cert: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key")}
	c.Renew(t)
	return c
}

// Renew replaces the files with those of a new authority.
func (c Certificates) Renew(t testing.TB) {
	t.Helper()
	write := func(path, kind string, der []byte, err error) {
		must(t, err)
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	}
	template := func() *x509.Certificate {
		return &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true}
	}
	caPublic, caKey, _ := ed25519.GenerateKey(nil)
	ca := template()
	ca.IsCA, ca.KeyUsage = true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caPublic, caKey)
	write(c.CA, "CERTIFICATE", der, err)

	public, key, _ := ed25519.GenerateKey(nil)
	leaf := template()
	leaf.IPAddresses, leaf.ExtKeyUsage = []net.IP{net.IPv4(127, 0, 0, 1)}, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, public, caKey)
	write(c.Cert, "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	write(c.Key, "PRIVATE KEY", der, err)
}
