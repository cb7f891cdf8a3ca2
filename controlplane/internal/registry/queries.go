package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// await waits until holdsLocked is true of the mirror.
func (m *mirror) await(ctx context.Context, holdsLocked func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	for {
		m.mu.Lock()
		holds, advanced := holdsLocked(), m.advanced
		m.mu.Unlock()
		if holds {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("waiting for etcd's watch to catch up: %w", ctx.Err())
		}
	}
}

// awaitRevision needs a revision at which one of Lanyard's keys changed, as the watch shows no others.
func (m *mirror) awaitRevision(ctx context.Context, revision int64) error {
	return m.await(ctx, func() bool { return m.revision >= revision })
}

// awaitChange waits until any of the stamps is out of date.
func (m *mirror) awaitChange(ctx context.Context, stamps ...stamp) error {
	return m.await(ctx, func() bool {
		return slices.ContainsFunc(stamps, func(s stamp) bool { return m.stamps[s.network] != s.revision })
	})
}

// network returns a copy of a network's seats.
func (m *mirror) network(id NetworkID) (seating, stamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seats := make(seating, len(m.networks[id])+1)
	maps.Copy(seats, m.networks[id])
	return seats, stamp{id, m.stamps[id]}
}

func (m *mirror) roster(id NetworkID) Roster {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.networks[id].roster(id, m.revision)
}

func (m *mirror) emptyNetworks() (found []stamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, revision := range m.stamps {
		if m.networks[id] == nil && id != allBans && id != allPorts {
			found = append(found, stamp{id, revision})
		}
	}
	return found
}

// homesLocked counts a relay's members by network.
func (m *mirror) homesLocked(id RelayID) map[NetworkID]int {
	if state := m.relays[id]; state != nil {
		return state.members
	}
	return nil
}

func (m *mirror) currentRevision() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.revision
}

func (m *mirror) currentKeyring() keyring {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.keyring
}

func (m *mirror) seatsWhere(match func(Seat) bool) []Seat {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seatsWhereLocked(match)
}

func (m *mirror) seatsWhereLocked(match func(Seat) bool) (found []Seat) {
	for _, seats := range m.networks {
		for _, s := range seats {
			if match(s) {
				found = append(found, s)
			}
		}
	}
	return found
}

func (m *mirror) absentRelays() []RelayID {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []RelayID
	for id, state := range m.relays {
		if !state.leased {
			found = append(found, id)
		}
	}
	return found
}

// relay returns a relay's state, without its members.
func (m *mirror) relay(id RelayID) relayState {
	m.mu.Lock()
	defer m.mu.Unlock()
	if state := m.relays[id]; state != nil {
		return relayState{record: state.record, recorded: state.recorded, leased: state.leased}
	}
	return relayState{}
}

func (m *mirror) recordedRelays() (found []RelayStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, state := range m.relays {
		status := RelayStatus{Relay: state.record, ID: id, Leased: state.leased}
		for _, count := range state.members {
			status.Members += count
		}
		if state.recorded {
			found = append(found, status)
		}
	}
	return found
}

// Census is the size of the whole cluster.
type Census struct {
	Members  int
	Networks int // that have members
	Holds    int
}

// Census counts without visiting any seat.
func (r *Registry) Census() Census {
	r.mirror.mu.Lock()
	defer r.mirror.mu.Unlock()
	return r.mirror.census
}
