package dataplane

import (
	"crypto/tls"
	"io"
	"net"
	"slices"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/session"
)

func (r *relay) newTLSConfig() *tls.Config {
	return &tls.Config{
		NextProtos:             []string{wire.PinnedALPN},
		SessionTicketsDisabled: true, // as the next connection is to another relay
		CipherSuites: []uint16{ // for TLS 1.2, whose defaults include CBC
			tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
			tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
			tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
		},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if public := r.cfg.publicCertificate; public.HasPair() && !slices.Contains(hello.SupportedProtos, wire.PinnedALPN) {
				return public.Pair()
			}
			return r.control.Certificate(), nil
		},
	}
}

// open tells from a connection's first bytes whether it begins with TLS. That handshake is part of the first read.
func (r *relay) open(tcp *net.TCPConn) (session.Conn, error) {
	first := make([]byte, 2)
	if _, err := io.ReadFull(tcp, first); err != nil {
		return session.Conn{}, err
	}
	var conn net.Conn = &rewound{tcp, first}
	encrypted := int(first[0])<<8|int(first[1]) == tlsLookalike && !r.cfg.noExtensions
	if encrypted {
		conn = tls.Server(conn, r.tls)
	}
	return session.Conn{Socket: tcp, Frames: wire.NewFrameReader(conn), Writer: conn, Encrypted: encrypted}, nil
}

// rewound is a connection whose first bytes are read again.
type rewound struct {
	net.Conn
	unread []byte
}

func (r *rewound) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
