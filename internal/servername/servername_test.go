package servername

import (
	"net"
	"strconv"
	"testing"
)

func TestServerIsAHostWithAnOptionalPort(t *testing.T) {
	for server, want := range map[string]struct {
		host string
		port uint16
	}{
		"relay.example":    {"relay.example", 41300},
		"relay.example:99": {"relay.example", 99},
		"192.0.2.1":        {"192.0.2.1", 41300},
		"2001:db8::1":      {"2001:db8::1", 41300},
		"[2001:db8::1]":    {"2001:db8::1", 41300},
		"[2001:db8::1]:99": {"2001:db8::1", 99},
	} {
		if host, port, err := Split(server); host != want.host || port != want.port || err != nil {
			t.Errorf("%q: got %q, %d, %v", server, host, port, err)
		}
	}
}

func FuzzServer(f *testing.F) {
	for _, server := range []string{"relay.example", "relay.example:1", "::1", "[::1]", "[::1]:1", "192.0.2.1:0", "[", "::1%a]b"} {
		f.Add(server)
	}
	f.Fuzz(func(t *testing.T, server string) {
		host, port, err := Split(server)
		if err != nil {
			return
		}
		again, samePort, err := Split(net.JoinHostPort(host, strconv.Itoa(int(port))))
		if host == "" || port == 0 || err != nil || again != host || samePort != port {
			t.Fatalf("%q and %d came back as %q and %d, %v", host, port, again, samePort, err)
		}
	})
}
