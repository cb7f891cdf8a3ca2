package controlplane

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

const (
	// probeTimeout is the time for the call itself, beyond that for which a relay waits for a Pong.
	probeTimeout  = 500 * time.Millisecond
	answerTimeout = 2500 * time.Millisecond
	// relaysAtOnce bounds the connections that one list opens.
	relaysAtOnce = 64
)

// callRelay makes a connection for the call. Calls are rare, and a kept one would be backing off when it is needed.
func (s *Server) callRelay(ctx context.Context, relay registry.Relay, call func(context.Context, clusterv1.RelayServiceClient) error) error {
	options, err := relay.Pin.DialOptions()
	if err != nil {
		return err
	}
	conn, err := s.links.DialRelay(relay.ServiceAddress, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	return call(ctx, clusterv1.NewRelayServiceClient(conn))
}

// alive asks a member's relay whether its client is still there. A relay that cannot be reached has no live
// members: waiting for its lease would keep its players out for too long, and if it comes back,
// the roster tells it to close them.
func (s *Server) alive(ctx context.Context, member registry.Seat, ping bool) (alive bool) {
	relay, known := s.registry.Relay(member.Relay)
	if !known {
		return false
	}
	req := &clusterv1.ProbeRequest{Connection: member.Connection}
	if ping {
		req.PingWait = durationpb.New(s.cfg.takeoverWait)
	}
	ctx, cancel := context.WithTimeout(ctx, s.cfg.takeoverWait+probeTimeout)
	defer cancel()
	err := s.callRelay(ctx, relay, func(ctx context.Context, client clusterv1.RelayServiceClient) error {
		resp, err := client.Probe(ctx, req)
		alive = resp.GetAlive()
		return err
	})
	if err != nil {
		s.log.Warn("taking a member for dead, as its relay cannot be asked", "relay", member.Relay, "error", err)
	}
	return alive
}

// askRelays puts one question to each relay. The answer of one that gives none is nil.
func askRelays[Answer any](
	ctx context.Context, s *Server, relays []registry.RelayStatus, ask func(context.Context, clusterv1.RelayServiceClient) (*Answer, error),
) []*Answer {
	answers := make([]*Answer, len(relays))
	var calls errgroup.Group
	calls.SetLimit(relaysAtOnce)
	for i, relay := range relays {
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, answerTimeout)
			defer cancel()
			return s.callRelay(ctx, relay.Relay, func(ctx context.Context, client clusterv1.RelayServiceClient) (err error) {
				answers[i], err = ask(ctx, client)
				return err
			})
		})
	}
	if err := calls.Wait(); err != nil {
		s.log.Debug("a relay gave no answer", "error", err)
	}
	return answers
}

// stats asks relays about themselves and the members.
func (s *Server) stats(ctx context.Context, relays []registry.RelayStatus, members []registry.Seat) []*clusterv1.StatsResponse {
	req := &clusterv1.StatsRequest{Members: rosterMessage(registry.Roster{Members: members}).Members}
	return askRelays(ctx, s, relays, func(ctx context.Context, client clusterv1.RelayServiceClient) (*clusterv1.StatsResponse, error) {
		return client.Stats(ctx, req)
	})
}

// addStats asks every relay, as any of them may have carried a member's UDP.
func (s *Server) addStats(ctx context.Context, seats []registry.Seat, members []*lanyardv1.Member) {
	if len(members) == 0 {
		return
	}
	byID := make(map[uint64]*lanyardv1.Member, len(members))
	for _, m := range members {
		byID[m.Id] = m
	}
	for _, answer := range s.stats(ctx, s.registry.Relays(), seats) {
		for _, stats := range answer.GetMembers() {
			m := byID[stats.Id]
			if m == nil {
				continue
			}
			m.Sent, m.Received = addTraffic(m.Sent, stats.Sent), addTraffic(m.Received, stats.Received)
			if stats.RemoteAddress == "" {
				continue // the relay is not the member's home
			}
			m.RemoteAddress, m.RoundTrip, m.Path = stats.RemoteAddress, stats.RoundTrip, lanyardv1.Path_PATH_TCP
			if stats.UdpRelay != 0 {
				m.Path, m.UdpRelay = lanyardv1.Path_PATH_UDP, registry.RelayID(stats.UdpRelay).String()
			}
		}
	}
}

func addTraffic(sum *lanyardv1.Traffic, part *clusterv1.Traffic) *lanyardv1.Traffic {
	return &lanyardv1.Traffic{
		Datagrams:     sum.GetDatagrams() + part.GetDatagrams(),
		DatagramBytes: sum.GetDatagramBytes() + part.GetDatagramBytes(),
		StreamBytes:   sum.GetStreamBytes() + part.GetStreamBytes(),
	}
}
