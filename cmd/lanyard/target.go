package main

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

// target is where the API is.
type target struct{ scheme, host, port string }

var localServer = target{host: "127.0.0.1", port: "41380"}

func parseTarget(text string) (target, error) {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	if u, err := url.Parse(text); err == nil && u.User == nil && u.RawQuery == "" && strings.Trim(u.Path, "/") == "" {
		usualPort, known := map[string]string{"": localServer.port, "http": "80", "https": "443"}[u.Scheme]
		t := target{u.Scheme, cmp.Or(u.Hostname(), localServer.host), cmp.Or(u.Port(), usualPort)}
		_, notIP := netip.ParseAddr(t.host)
		if known && u.Host != "" && (notIP == nil || !strings.Contains(t.host, ":")) && cli.CheckHostPort(t.String()) == nil {
			return t, nil
		}
	}
	return target{}, errors.New("want HOST[:PORT], with https:// or http:// before it if need be")
}

func (t target) String() string { return net.JoinHostPort(t.host, t.port) }

func (t target) loopback() bool { return cli.IsLoopback(t.host) }

// needsTLS lets a key leave this machine in clear text only when that was asked for.
func (t target) needsTLS(hasCA, insecure bool) bool {
	return hasCA || t.scheme == "https" || !t.loopback() && !insecure && t.scheme != "http"
}
