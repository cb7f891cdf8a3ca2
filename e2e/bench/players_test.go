package bench

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

// A player is a client with the extensions that costs the machine nothing while it is idle: it reads no frame after those.
type player struct {
	wire.Welcome
	udpKey []byte
}

func join(b testing.TB, relay *testbed.Relay, hello wire.Hello, encrypts bool) (p player, _ error) {
	conn, err := net.DialTimeout("tcp", relay.Addr, testbed.Patience)
	if err != nil {
		return p, err
	}
	tcp := conn
	b.Cleanup(func() { tcp.Close() })
	if encrypts {
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	}
	hello.Version, hello.Extended = wire.Version, true
	err = conn.SetDeadline(time.Now().Add(testbed.Patience))
	_, writeErr := conn.Write(wire.AppendFrame(nil, hello))
	for frames := wire.NewFrameReader(conn); ; {
		kind, body, readErr := frames.Next(wire.MaxFrame)
		if err := errors.Join(err, writeErr, readErr); err != nil {
			return p, err
		}
		switch m, _ := wire.Parse(kind, body); m := m.(type) {
		case wire.Welcome:
			p.Welcome = m
		case wire.Extensions:
			p.udpKey = []byte(m.UDPKey)
			return p, nil
		default:
			return p, fmt.Errorf("the relay answered %+v", m)
		}
	}
}

// findUDP puts the player's path on a new socket, which sends to that address.
func (p player) findUDP(b testing.TB, to wire.Addr) *endpoint {
	e := dialUDP(b, int(p.UDPPort))
	var sealer *seal.Sealer
	var opener *seal.Opener
	hello := func() []byte {
		return e.ask(b, seal.AppendPacket(nil, sealer, p.ClientID, p.UDPToken, wire.UDPHello{}))
	}
	if len(p.udpKey) > 0 {
		sealer = seal.NewSealer(p.udpKey, seal.NewPath(), seal.ToRelay)
		packet, _ := wire.ParsePacket(hello())
		offer, _ := wire.ParseSealed(packet.Body)
		sealer, opener = seal.NewSealer(p.udpKey, offer.Path, seal.ToRelay), seal.NewOpener(p.udpKey, offer.Path, seal.ToClient)
	}
	hello()
	e.send(b, seal.AppendPacket(nil, sealer, p.ClientID, p.UDPToken, wire.Datagram{Peer: p.Address}))

	e.wrap = func(b, payload []byte) []byte {
		return seal.AppendPacket(b, sealer, p.ClientID, p.UDPToken, wire.Datagram{Peer: to, Payload: payload})
	}
	e.unwrap = func(bytes []byte) []byte {
		packet, _ := wire.ParsePacket(bytes)
		if opener != nil {
			sealed, _ := wire.ParseSealed(packet.Body)
			_, packet.Body, _ = opener.Open(bytes, sealed)
		}
		d, _ := wire.ParseDatagram(packet.Body)
		return d.Payload
	}
	return e
}

// A scene is a cluster and its players. Neighbours in a network are on different relays, if there are several.
type scene struct {
	name                         string
	relays, players, networkSize int
	encrypted, broadcasts        bool
}

type running struct {
	scene
	*contender
	cluster *testbed.Cluster
	metrics string // of the first relay
	members []player
}

func (s scene) hello(n int) wire.Hello {
	return wire.Hello{Network: fmt.Sprint("network", n%s.players/s.networkSize), Player: fmt.Sprint("player", n)}
}

// start puts the relays and NATS on one core, and all else on the other. The relays' limits are raised, not lifted, so
// that checking them costs what it does.
func (s scene) start(b testing.TB) *running {
	r := &running{scene: s, contender: &contender{name: s.name}, metrics: fmt.Sprint("127.0.0.1:", testbed.FreePort())}
	testbed.Pin(b, loadCore)
	r.cluster = testbed.StartCluster(b, testbed.Layout{ControlFlags: []string{"--open"}, EtcdFlags: usualEtcd, RelayFlags: []string{
		"--client-timeout", "1h", "--client-packet-rate", "1000000", "--client-broadcast-rate", "1000000", "--client-byte-rate", "1000000000",
	}})
	r.cluster.NATS.Stop(b)
	r.processes = onRelayCore(b, func() (all []*testbed.Process) {
		if r.cluster.NATS.Restart(b); s.relays > 1 {
			all = append(all, r.cluster.NATS.Process)
		}
		all = append(all, r.cluster.AddRelay(b, "--metrics", r.metrics).Process)
		for range s.relays - 1 {
			all = append(all, r.cluster.AddRelay(b).Process)
		}
		return all
	})
	for n := range s.players {
		p, err := join(b, r.cluster.Relays[n%s.relays], s.hello(n), s.encrypted)
		must(b, err)
		r.members = append(r.members, p)
	}
	return r
}

// usualEtcd undoes the tests' quick timers.
var usualEtcd = []string{"--heartbeat-interval", "100", "--election-timeout", "1000"}

// carry gives each player a new socket for the run, as a sealed path does not outlive a pause.
func (r *running) carry(b testing.TB, rate float64, burst int) outcome {
	r.endpoints = nil
	for n, p := range r.members {
		to := r.members[n^1].Address
		if r.broadcasts {
			to = wire.Broadcast
		}
		r.endpoints = append(r.endpoints, p.findUDP(b, to))
		defer r.endpoints[n].close()
	}
	return r.contender.carry(b, rate, burst)
}
