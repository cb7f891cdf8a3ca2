package public

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/forward"
)

const (
	// joinTimeout is about as long as a game waits for a server.
	joinTimeout = 3 * time.Second
	// retryPause keeps guests' packets from becoming calls to the control plane.
	retryPause = time.Second
	// linger keeps a gateway for the next guest, so that the members do not see one come and go with each server query.
	linger = time.Minute
	// sweepEvery is how closely those two are kept.
	sweepEvery = 250 * time.Millisecond
	// leaveTimeout is how long a host has to take the last bytes of guests who have gone.
	leaveTimeout = 30 * time.Second
)

var errDraining = errors.New("the relay is draining")

// gateways are a relay's members, one in each network that it has guests for.
type gateways struct {
	cfg     Config
	leaving sync.WaitGroup

	mu       sync.Mutex
	all      map[lan.NetworkID]*gateway
	guests   int
	draining bool
}

type gateway struct {
	join   sync.Once
	client *client.Client // set by that, or else
	err    error

	// Guarded by gateways.mu.
	guests int
	usedAt time.Time // when the last guest went, or the join failed
	joined bool      // or failed to
}

func newGateways(cfg Config) *gateways {
	return &gateways{cfg: cfg, all: map[lan.NetworkID]*gateway{}}
}

// acquire returns a network's gateway for one guest, joining if need be. The gateway stays until release is called.
func (gs *gateways) acquire(ctx context.Context, network lan.NetworkID) (_ *client.Client, release func(), _ error) {
	g, err := gs.admit(network)
	if err != nil {
		return nil, nil, err
	}
	g.join.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, joinTimeout)
		defer cancel()
		g.client, g.err = client.Join(ctx, client.Config{
			Server: "0.0.0.0", DisableUDP: true, // which needs no look-up, and is never dialled
			DialContext: func(context.Context, string, string) (net.Conn, error) { return gs.cfg.Connect(network), nil },
		})
		if g.err != nil {
			gs.cfg.Log.Warn("guests are turned away, as their gateway cannot join", "error", g.err)
		}
		gs.mu.Lock()
		defer gs.mu.Unlock()
		g.joined, g.usedAt = true, time.Now()
	})
	if g.err != nil {
		gs.release(g)
		return nil, nil, g.err
	}
	return g.client, func() { gs.release(g) }, nil
}

func (gs *gateways) admit(network lan.NetworkID) (*gateway, error) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if gs.draining {
		return nil, errDraining
	} else if gs.guests >= gs.cfg.Guests {
		return nil, forward.ErrFull
	}
	g := gs.all[network]
	if g == nil {
		g = new(gateway)
		gs.all[network] = g
	}
	g.guests++
	gs.guests++
	return g, nil
}

func (gs *gateways) release(g *gateway) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g.guests--
	if gs.guests--; g.err == nil {
		g.usedAt = time.Now()
	}
}

// sweep has the gateways leave that are of no more use.
func (gs *gateways) sweep(ctx context.Context) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for network, g := range gs.all {
		switch idle := time.Since(g.usedAt); {
		case !g.joined:
		case g.err != nil:
			if idle > retryPause {
				delete(gs.all, network)
			}
		case g.client.State().Status == client.Closed || g.guests == 0 && (gs.draining || idle > linger):
			delete(gs.all, network)
			gs.leaving.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
				defer cancel()
				_ = g.client.Shutdown(ctx) // there is no guest left to tell of a failure
			})
		}
	}
}

// close is for after ctx has ended and the last guest has gone.
func (gs *gateways) close(ctx context.Context) {
	gs.drain()
	gs.sweep(ctx)
	gs.leaving.Wait()
}

func (gs *gateways) drain() {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	gs.draining = true
}

func (gs *gateways) guestCount() int {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	return gs.guests
}
