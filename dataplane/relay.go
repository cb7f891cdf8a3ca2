// Package dataplane is a relay: it takes players' connections, and moves their datagrams and streams.
//
// A connection is accepted (accept.go), may begin with TLS (tls.go), has its Hello judged by the control plane (handshake.go), and
// becomes a session. From there on nothing needs the control plane: datagrams go through the switch
// (internal/lan), streams through tunnels (internal/tunnel), and either to other relays over NATS
// (internal/mesh). Those who have no client come in by guests.go. A relay keeps nothing on disk, and has a new identity at each start.
package dataplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/dataplane/internal/control"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/dataplane/internal/session"
	"github.com/lanyard-relay/lanyard/dataplane/internal/tunnel"
	"github.com/lanyard-relay/lanyard/dataplane/internal/udp"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

// detachTimeout keeps an absent control plane from delaying an exit. It releases the members later by itself.
const detachTimeout = 2 * time.Second

// Links are a relay's ways to the rest of the cluster.
type Links struct {
	Control grpc.ClientConnInterface
	// NATS was connected with NATSOptions.
	NATS *nats.Conn
	// Service is where the relay answers the control plane, which reaches it at ServiceAddress.
	Service        net.Listener
	ServiceAddress string
}

// NATSOptions are what a relay's connection to NATS needs.
func NATSOptions(log *slog.Logger) []nats.Option {
	return append(mesh.Options(),
		nats.Name("lanyard-relay"),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost NATS; players on other relays are out of reach", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }))
}

// The states of a relay, in order.
const (
	starting = iota
	serving
	draining
)

// relay is one run of a relay.
type relay struct {
	cfg    *Config
	id     mesh.RelayID
	log    *slog.Logger
	tracer trace.Tracer
	ports  *Ports
	links  Links
	tls    *tls.Config

	state       atomic.Int32
	joins       joinCounts
	events      events
	drops       drop.Counters
	control     *control.Link
	mesh        *mesh.Mesh
	lan         *lan.Switch
	streams     *tunnel.Hub
	sessions    session.Env
	handshakes  handshakes
	connections connections
	guests      guests

	// Set once the control plane has given the token key.
	tokens udp.Tokens
	edge   *udp.Edge // nil with --no-udp
}

func newRelay(cfg *Config, ports *Ports, links Links, pin link.Pin, t *telemetry.Telemetry) *relay {
	id := mesh.RelayID(rand.Uint64N(math.MaxUint64) + 1)
	r := &relay{cfg: cfg, id: id, log: t.Log.With("relay", id), tracer: t.Tracer, ports: ports, links: links, joins: newJoinCounts()}
	r.control = control.NewLink(links.Control, &clusterv1.Registration{
		Relay: uint64(id), Name: cli.HostName(), Started: timestamppb.Now(),
		ServiceAddress: links.ServiceAddress, ServiceCertificate: pin.Certificate, ServiceKey: pin.Key,
	}, r.log)
	r.mesh = mesh.New(id, links.NATS, cores, &r.drops)
	r.lan = lan.New(lan.Config{
		Self: id, Limits: cfg.datagramLimits(), Drops: &r.drops,
		SightingEvery: min(cfg.sessions.Silence/4, 5*time.Second),
		SendMesh:      r.mesh.Send,
		MeshUp:        r.mesh.Up,
		Follow:        r.control.Follow,
		Located:       func(clientID uint32) { r.edge.Located(clientID) },
	})
	r.streams = tunnel.NewHub(cfg.streams, &r.drops, r.mesh.Send)
	r.sessions = session.Env{Switch: r.lan, Streams: r.streams, Drops: &r.drops, Output: r.output, Limits: cfg.sessionLimits()}
	r.connections = connections{relay: id, limit: cfg.maxPlayers, leave: r.control.Leave, open: map[uint64]*connection{}}
	r.tls = r.newTLSConfig()
	r.setUpGuests()
	r.instrument(t)
	return r
}

// Run is a relay's whole life. It calls ready once it can take players, and fails if that is not within
// startup. When ctx ends it drains, and then closes what connections are left without a Reject, so that
// their clients join another relay.
func Run(ctx context.Context, cfg *Config, ports *Ports, links Links, t *telemetry.Telemetry, startup time.Duration, ready func()) error {
	defer ports.Close()
	service, pin, err := link.NewPinnedServer()
	if err != nil {
		return err
	}
	r := newRelay(cfg, ports, links, pin, t)

	// The links outlast the players, whose departure they have to pass on.
	var linkErr error
	var tasks sync.WaitGroup
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer unlink()
	tasks.Go(func() { linkErr = r.control.Run(linked, r.onNews); unlink() })
	tasks.Go(func() { r.mesh.Run(linked, r.onRecords) })
	tasks.Go(func() { r.lan.Run(linked) })
	tasks.Go(func() { r.serveControlPlane(linked, service) })

	if err = r.start(ctx, startup); ctx.Err() != nil {
		err = nil // it was told to stop, and has not failed
	} else if err == nil {
		r.state.Store(serving)
		ready()
		err = r.play(linked, ctx.Done())
	}
	r.streams.Close()
	unlink()
	tasks.Wait()
	if err != nil {
		return err
	}

	detach, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachTimeout)
	defer cancel()
	if err := r.control.Detach(detach); err != nil {
		r.log.Warn("could not tell the control plane of the exit", "error", err)
	}
	return linkErr
}

// play serves players until ctx ends, or until it has drained after being told to.
func (r *relay) play(ctx context.Context, drain <-chan struct{}) error {
	var players sync.WaitGroup
	defer players.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	players.Go(func() { r.servePlayers(ctx) })
	players.Go(func() { r.serveGuests(ctx) })
	players.Go(func() { r.evacuateWhenCutOff(ctx) })
	select {
	case <-ctx.Done():
	case <-drain:
		r.drain(ctx)
	case <-r.links.NATS.StatusChanged(nats.CLOSED): // the client gives up for good on an error that it does not know
		r.drain(ctx)
		return fmt.Errorf("NATS closed the connection: %w", r.links.NATS.LastError())
	}
	return nil
}

// ready does not depend on the control plane or NATS: with either down, the players here play on,
// and a balancer must keep sending their UDP.
func (r *relay) ready() error {
	return [...]error{starting: errors.New("starting"), serving: nil, draining: errors.New("draining")}[r.state.Load()]
}

func (r *relay) start(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	key, err := r.control.TokenKey(ctx)
	if err != nil {
		return &ControlError{err}
	}
	if r.tokens, err = udp.NewTokens(key); err != nil {
		return err
	}
	if port := r.ports.udp; port != nil {
		r.edge = udp.NewEdge(port, r.tokens, r.lan, &r.drops)
		if port.Buffer < udp.WantedBuffer {
			r.log.Warn("the UDP buffer is small, so bursts may be lost; on Linux raise net.core.rmem_max",
				"bytes", port.Buffer, "wanted", udp.WantedBuffer)
		}
	}
	if err := r.mesh.Subscribe(ctx); err != nil {
		return fmt.Errorf("subscribing to NATS: %w", err)
	}
	return nil
}

// ControlError means that a relay could not attach to the control plane when it started.
type ControlError struct{ Err error }

func (e *ControlError) Error() string { return "attaching to the control plane: " + e.Err.Error() }
func (e *ControlError) Unwrap() error { return e.Err }

func (r *relay) onNews(news *clusterv1.AttachResponse) {
	if roster := news.GetRoster(); roster != nil {
		r.lan.Update(roster)
		r.connections.reconcile(roster)
	} else if exposures := news.GetExposures(); exposures != nil {
		r.guests.public.Update(exposures)
	}
}

func (r *relay) output() lan.Output { return r.edge.Output() }

func (r *relay) onRecords(from mesh.RelayID, records iter.Seq2[mesh.Kind, []byte]) {
	out := r.output()
	defer out.Finish()
	for kind, body := range records {
		switch kind {
		case mesh.Datagram:
			r.lan.FromMesh(from, body, out)
		case mesh.Segment:
			r.streams.FromMesh(body)
		case mesh.Signal:
			r.lan.Signal(from, body)
		case mesh.Pairing:
			r.guests.pairs.FromMesh(from, body)
		}
	}
}
