package registry

import (
	"context"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

// Feed yields the rosters that one relay needs: those of the networks in which it has members, and those
// that it follows. It remembers only which networks have changed, so a slow relay skips rosters and
// nothing piles up for it.
type Feed struct {
	mirror *mirror
	relay  RelayID
	wake   wake.Signal

	// Guarded by mirror.mu.
	followed     map[NetworkID]struct{}
	changed      map[NetworkID]struct{}
	portsChanged bool
}

// Feed starts a feed, whose first rosters are those of the networks in which the relay has members.
func (r *Registry) Feed(relay RelayID) *Feed {
	f := &Feed{
		mirror: r.mirror, relay: relay, wake: wake.New(),
		followed: map[NetworkID]struct{}{}, changed: map[NetworkID]struct{}{},
	}
	f.mirror.mu.Lock()
	defer f.mirror.mu.Unlock()
	f.mirror.feeds[f] = struct{}{}
	f.markAllLocked()
	return f
}

// Close ends the feed.
func (f *Feed) Close() {
	f.mirror.mu.Lock()
	defer f.mirror.mu.Unlock()
	delete(f.mirror.feeds, f)
}

// Follow adds a network, starting with its current roster.
func (f *Feed) Follow(network NetworkID) {
	f.mirror.mu.Lock()
	defer f.mirror.mu.Unlock()
	f.followed[network] = struct{}{}
	f.markLocked(network)
}

// Unfollow undoes Follow.
func (f *Feed) Unfollow(network NetworkID) {
	f.mirror.mu.Lock()
	defer f.mirror.mu.Unlock()
	delete(f.followed, network)
}

// Next waits for changes, and returns the current roster of each network that has had one. If that is none, see Exposers.
func (f *Feed) Next(ctx context.Context) ([]Roster, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-f.wake:
	}
	f.mirror.mu.Lock()
	defer f.mirror.mu.Unlock()
	rosters := make([]Roster, 0, len(f.changed))
	for network := range f.changed {
		rosters = append(rosters, f.mirror.networks[network].roster(network, f.mirror.revision))
	}
	clear(f.changed)
	return rosters, nil
}

func (f *Feed) changedLocked(network NetworkID) {
	if _, followed := f.followed[network]; followed || f.mirror.homesLocked(f.relay)[network] > 0 {
		f.markLocked(network)
	}
}

func (f *Feed) markAllLocked() {
	f.portsChanged = true
	for network := range f.followed {
		f.markLocked(network)
	}
	for network := range f.mirror.homesLocked(f.relay) {
		f.markLocked(network)
	}
}

func (f *Feed) markLocked(network NetworkID) {
	f.changed[network] = struct{}{}
	f.wake.Send()
}
