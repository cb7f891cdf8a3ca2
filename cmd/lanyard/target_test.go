package main

import "testing"

func TestClearTextIsOnlyForLoopbackOrOnRequest(t *testing.T) {
	for _, c := range []struct {
		text            string
		hasCA, insecure bool
		address         string
		loopback, tls   bool
	}{
		{text: "127.0.0.1:1", address: "127.0.0.1:1", loopback: true},
		{text: "[::1]:1", address: "[::1]:1", loopback: true},
		{text: ":1", address: "127.0.0.1:1", loopback: true},
		{text: "localhost", address: "localhost:41380", loopback: true},
		{text: "localhost:1", hasCA: true, address: "localhost:1", loopback: true, tls: true},
		{text: "https://localhost/", insecure: true, address: "localhost:443", loopback: true, tls: true},
		{text: "localhost.example:1", address: "localhost.example:1", tls: true},
		{text: "192.0.2.1:1", address: "192.0.2.1:1", tls: true},
		{text: "api.example:1", insecure: true, address: "api.example:1"},
		{text: "api.example:1", insecure: true, hasCA: true, address: "api.example:1", tls: true},
		{text: "http://api.example", address: "api.example:80"},
	} {
		got, err := parseTarget(c.text)
		if tls := got.needsTLS(c.hasCA, c.insecure); err != nil || got.String() != c.address || got.loopback() != c.loopback || tls != c.tls {
			t.Errorf("%+v: got %v, loopback %v, TLS %v, %v", c, got, got.loopback(), tls, err)
		}
	}
}

func TestAMalformedTargetIsRefused(t *testing.T) {
	for _, text := range []string{"", "https://", "ftp://host", "host:http", "host:70000", "https://host/v1", "127.0.0.1@host"} {
		if got, err := parseTarget(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
