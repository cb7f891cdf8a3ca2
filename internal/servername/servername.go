// Package servername reads the relays' name as players give it.
package servername

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// Split takes HOST or HOST:PORT, where an IPv6 address needs its brackets only before a port.
func Split(server string) (host string, port uint16, _ error) {
	if ip, err := netip.ParseAddr(strings.Trim(server, "[]")); err == nil && !strings.ContainsAny(ip.Zone(), "[]") {
		return ip.String(), wire.DefaultPort, nil
	}
	if server != "" && !strings.ContainsAny(server, ":[]") {
		return server, wire.DefaultPort, nil
	}
	if host, digits, err := net.SplitHostPort(server); err == nil && host != "" {
		if port, err := strconv.ParseUint(digits, 10, 16); err == nil && port != 0 {
			return host, uint16(port), nil
		}
	}
	return "", 0, fmt.Errorf("the server %q is not HOST or HOST:PORT", server)
}
