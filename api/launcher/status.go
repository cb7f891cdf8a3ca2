package launcher

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// A State is how far a game is in a network.
type State string

// The states.
const (
	Disabled     State = "Disabled" // not asked to join, or asked to leave
	Connecting   State = "Connecting"
	Connected    State = "Connected"
	Reconnecting State = "Reconnecting"
	Failed       State = "Failed" // the relay refused or is not trusted, and is not asked again
)

// A Peer is another member of the network. Its name is whatever that player chose.
type Peer struct {
	ID      uint32
	Address netip.Addr
	Name    string
}

// Status is how things stand with a game.
type Status struct {
	State   State
	Address netip.Prefix // the game's own, with the subnet's length; the zero value before the first is given
	Server  string       // as HOST:PORT
	Network string       // that was asked for, which a ticket may override
	Error   string       // the latest since Connect
	Peers   []Peer

	Encrypted bool          // all that passes between the game and the relay
	OnUDP     bool          // or else datagrams travel over TCP
	RoundTrip time.Duration // to the relay

	// Since the game started. Bytes are the game's own, in datagrams and streams.
	DatagramsSent, DatagramsReceived, DatagramsDropped, BytesSent, BytesReceived uint64
}

func parseStatus(words []string) (Status, error) {
	var status Status
	var faults []error
	fields := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		if fields[key] = value; key == "peer" {
			peer, err := parsePeer(value)
			status.Peers, faults = append(status.Peers, peer), append(faults, err)
		}
	}
	number := func(key string) uint64 {
		n, err := strconv.ParseUint(fields[key], 10, 64)
		faults = append(faults, err)
		return n
	}
	status.State, status.Network, status.Error = State(fields["state"]), fields["network"], fields["error"]
	if address, err := netip.ParsePrefix(fields["address"]); err == nil && !address.Addr().IsUnspecified() {
		status.Address = address
	}
	if fields["server"] != "" {
		status.Server = net.JoinHostPort(fields["server"], fields["port"])
	}
	status.Encrypted = fields["encrypted"] == "true"
	status.OnUDP, status.RoundTrip = fields["path"] == "UDP", time.Duration(number("round-trip-ms"))*time.Millisecond
	status.DatagramsSent, status.DatagramsReceived = number("datagrams-sent"), number("datagrams-received")
	status.DatagramsDropped = number("datagrams-dropped")
	status.BytesSent, status.BytesReceived = number("bytes-sent"), number("bytes-received")
	if err := errors.Join(faults...); err != nil {
		return Status{}, fmt.Errorf("read the hook's status: %w", err)
	}
	return status, nil
}

func parsePeer(text string) (Peer, error) {
	idText, rest, _ := strings.Cut(text, ",")
	addressText, name, _ := strings.Cut(rest, ",")
	id, idErr := strconv.ParseUint(idText, 10, 32)
	address, addressErr := netip.ParseAddr(addressText)
	return Peer{uint32(id), address, name}, errors.Join(idErr, addressErr)
}
