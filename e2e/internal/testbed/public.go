//go:build linux

package testbed

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// NewPublicCertificates makes what a public authority would issue for RelayName: a certificate with an RSA key, followed
// by that of an ECDSA intermediate. No host trusts the authority yet.
func NewPublicCertificates(t testing.TB, lifetime time.Duration) Certificates {
	t.Helper()
	var issuer *x509.Certificate
	var issuerKey crypto.Signer
	issue := func(template *x509.Certificate, key crypto.Signer) []byte {
		template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: rand.Text()}, true
		template.NotBefore = time.Now().Add(-48 * time.Hour)
		if issuer == nil {
			issuer, issuerKey = template, key
		}
		der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
		must(t, err)
		issuer, err = x509.ParseCertificate(der)
		must(t, err)
		issuerKey = key
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	authority := func(curve elliptic.Curve) []byte {
		key, err := ecdsa.GenerateKey(curve, rand.Reader)
		must(t, err)
		return issue(&x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(time.Hour)}, key)
	}
	root, intermediate := authority(elliptic.P384()), authority(elliptic.P256())
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	leaf := issue(&x509.Certificate{DNSNames: []string{RelayName}, NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}, key)

	dir := t.TempDir()
	c := Certificates{CA: filepath.Join(dir, "ca.crt"), Cert: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key")}
	must(t, os.WriteFile(c.CA, root, 0o600))
	must(t, os.WriteFile(c.Cert, slices.Concat(leaf, intermediate), 0o600))
	must(t, os.WriteFile(c.Key, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	return c
}

// Trust puts these authorities in the place of the host's own. Wine reads them there too, when it first needs them.
func (h *Host) Trust(t testing.TB, authorities ...Certificates) {
	t.Helper()
	var bundle []byte
	for _, c := range authorities {
		root, err := os.ReadFile(c.CA)
		must(t, err)
		bundle = append(bundle, root...)
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "ca-certificates.crt"), bundle, 0o600))
	must(t, run(h.Command("mount", "--bind", dir, "/etc/ssl/certs")))
}
