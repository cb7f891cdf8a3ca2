package dataplane

import (
	"errors"
	"strings"
	"sync/atomic"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

// joinCounts counts Hellos by what came of them. The keys never change once it is made.
type joinCounts map[string]*atomic.Int64

func newJoinCounts() joinCounts {
	counts := joinCounts{}
	for _, result := range []string{"welcomed", "resumed", "protocol", "unauthorized", "network_full", "bad_request", "relay_full", "failed"} {
		counts[result] = new(atomic.Int64)
	}
	return counts
}

// joinResult names the outcome of a Hello.
func joinResult(err error) string {
	switch reject, rejected := errors.AsType[wire.Reject](err); {
	case err == nil:
		return "welcomed"
	case rejected && reject.Code >= wire.RejectProtocol && reject.Code <= wire.RejectBadRequest:
		return strings.ReplaceAll(reject.Code.String(), " ", "_")
	case errors.Is(err, errRelayFull):
		return "relay_full"
	}
	return "failed"
}

// instrument exports the counts that the relay keeps anyway, so that telemetry costs a packet nothing.
func (r *relay) instrument(t *telemetry.Telemetry) {
	t.ReadyWhen(r.ready)
	t.Up("lanyard.relay.nats.up", "Whether the relay is connected to NATS", r.links.NATS.IsConnected)
	t.Up("lanyard.relay.control.up", "Whether the relay is attached to the control plane", r.control.Attached)
	t.Up("lanyard.relay.draining", "Whether the relay is moving its players off", func() bool { return r.state.Load() == draining })
	t.Level("lanyard.relay.members", "Members whose TCP connection is here", func(report telemetry.Report) {
		report(int64(r.connections.admitted()))
	})
	t.Counter("lanyard.relay.joins", "{join}", "Hellos, by result", func(report telemetry.Report) {
		for result, count := range r.joins {
			report(count.Load(), "result", result)
		}
	})
	t.Counter("lanyard.relay.drops", "{packet}", "Packets dropped, by reason", func(report telemetry.Report) {
		for reason, count := range r.drops.All() {
			report(int64(count), "reason", reason.String())
		}
	})
	t.Counter("lanyard.relay.packets", "{packet}", "Datagrams, by path and direction",
		r.byPath(func(tally *lan.Tally) uint64 { return tally.Datagrams.Load() }))
	t.Counter("lanyard.relay.traffic", "By", "Datagrams' payloads, by path and direction",
		r.byPath(func(tally *lan.Tally) uint64 { return tally.Bytes.Load() }))
	t.Level("lanyard.relay.streams", "Ends of streams that the relay keeps for plain clients", func(report telemetry.Report) {
		report(int64(r.streams.Count()))
	})
	t.Level("lanyard.relay.exposed.ports", "Public ports that have a member behind them", func(report telemetry.Report) {
		report(int64(r.guests.public.Exposed()))
	})
	t.Level("lanyard.relay.guests", "Flows and connections at the public ports", func(report telemetry.Report) {
		report(int64(r.guests.public.Guests()))
	})
	t.Level("lanyard.relay.pair.flows", "Flows at the pairing port, by whether they have a partner", func(report telemetry.Report) {
		paired, waiting := r.guests.pairs.Count()
		report(int64(paired), "state", "paired")
		report(int64(waiting), "state", "waiting")
	})
	t.Counter("lanyard.relay.stream.traffic", "By", "Stream data from and to clients", func(report telemetry.Report) {
		report(int64(r.streams.Traffic.In.Load()), "direction", "in")
		report(int64(r.streams.Traffic.Out.Load()), "direction", "out")
	})
}

func (r *relay) byPath(value func(*lan.Tally) uint64) func(telemetry.Report) {
	traffic := &r.lan.Traffic
	return func(report telemetry.Report) {
		for path, flow := range map[string]*lan.Flow{"tcp": &traffic.TCP, "udp": &traffic.UDP, "mesh": &traffic.Mesh} {
			report(int64(value(&flow.In)), "path", path, "direction", "in")
			report(int64(value(&flow.Out)), "path", path, "direction", "out")
		}
	}
}
