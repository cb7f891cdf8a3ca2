package controlplane

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/internal/pcap"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// sortEvery is how long a packet waits for earlier ones from other relays.
	sortEvery = 100 * time.Millisecond
	// retapEvery is how soon a new relay is listened to, or one that has failed is tried again.
	retapEvery = time.Second
)

func (s adminService) CaptureNetwork(req *lanyardv1.CaptureNetworkRequest, stream lanyardv1.AdminService_CaptureNetworkServer) error {
	if req.Network == nil {
		return invalid("network", "is required")
	} else if len(*req.Network) > s.cfg.maxNetworkName {
		return tooLong("network", *req.Network, s.cfg.maxNetworkName)
	}
	file, err := pcap.New(pcap.LAN{Broadcast: s.cfg.rules.Broadcast(), IPXNetwork: s.cfg.ipxNetwork})
	if err != nil {
		return err
	}
	c := &capture{
		Server: s.Server, network: registry.NetworkIDOf(*req.Network), file: file, send: stream.Send,
		arrivals: make(chan *clusterv1.CaptureResponse), taps: map[registry.RelayID]*relayTap{},
	}
	s.audit(stream.Context(), "capture started", "network", *req.Network)
	defer func() { s.audit(stream.Context(), "capture ended", "network", *req.Network, "frames", file.Frames()) }()
	return c.run(stream.Context())
}

// capture merges what all relays hear of one network.
type capture struct {
	*Server
	network  registry.NetworkID
	file     *pcap.File
	send     func(*lanyardv1.CaptureNetworkResponse) error
	arrivals chan *clusterv1.CaptureResponse
	taps     map[registry.RelayID]*relayTap
	tasks    sync.WaitGroup

	missed uint64
	told   *lanyardv1.CaptureNetworkResponse // the last answer
}

type relayTap struct {
	stop      context.CancelFunc
	listening atomic.Bool
}

func (c *capture) run(ctx context.Context) error {
	defer c.tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.followRelays(ctx)
	for start, sorting, retapping := time.Now(), time.Tick(sortEvery), time.Tick(retapEvery); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-retapping:
			c.followRelays(ctx)
		case batch := <-c.arrivals:
			c.missed += batch.Missed
			c.file.Add(batch.Packets)
		case <-sorting:
			if c.told == nil && c.unreachable() > 0 && time.Since(start) < answerTimeout {
				continue
			}
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
}

// flush answers if there is anything new to say.
func (c *capture) flush() error {
	pieces, err := c.file.Take()
	if err != nil {
		return err
	}
	if len(pieces) == 0 && (c.missed != c.told.GetMissed() || c.unreachable() != c.told.GetUnreachableRelays()) {
		pieces = append(pieces, nil)
	}
	for _, piece := range pieces {
		c.told = &lanyardv1.CaptureNetworkResponse{Pcapng: piece, Frames: c.file.Frames(), Missed: c.missed, UnreachableRelays: c.unreachable()}
		if err := c.send(c.told); err != nil {
			return err
		}
	}
	return nil
}

func (c *capture) unreachable() (count uint32) {
	for _, t := range c.taps {
		if !t.listening.Load() {
			count++
		}
	}
	return count
}

// followRelays keeps a tap on each relay that has a record.
func (c *capture) followRelays(ctx context.Context) {
	old := c.taps
	c.taps = map[registry.RelayID]*relayTap{}
	for _, relay := range c.registry.Relays() {
		if c.taps[relay.ID] = old[relay.ID]; old[relay.ID] == nil {
			c.taps[relay.ID] = c.tap(ctx, relay.Relay)
		}
		delete(old, relay.ID)
	}
	for _, t := range old {
		t.stop()
	}
}

func (c *capture) tap(ctx context.Context, relay registry.Relay) *relayTap {
	t := new(relayTap)
	ctx, t.stop = context.WithCancel(ctx)
	listen := func(ctx context.Context, client clusterv1.RelayServiceClient) error {
		defer t.listening.Store(false)
		stream, err := client.Capture(ctx, &clusterv1.CaptureRequest{Network: c.network[:]})
		for err == nil {
			var batch *clusterv1.CaptureResponse
			if batch, err = stream.Recv(); err == nil {
				t.listening.Store(true)
				select {
				case c.arrivals <- batch:
				case <-ctx.Done():
				}
			}
		}
		return err
	}
	c.tasks.Go(func() {
		for again := true; again; again = wake.After(ctx, retapEvery) {
			c.log.Debug("a relay's part of a capture has ended", "error", c.callRelay(ctx, relay, listen))
		}
	})
	return t
}
