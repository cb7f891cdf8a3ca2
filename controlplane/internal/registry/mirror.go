package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

// loadTimeout allows for reading a large cluster's seats in one answer.
const loadTimeout = 30 * time.Second

// mirror is etcd's data as of one revision.
type mirror struct {
	log *slog.Logger

	mu         sync.Mutex
	revision   int64
	keyring    keyring
	clusterKey link.ClusterKey // the keyring's, or the one made from it
	advanced   chan struct{}   // closed and replaced when the revision changes
	networks   map[NetworkID]seating
	stamps     map[NetworkID]int64
	relays     map[RelayID]*relayState
	bans       bans
	exposers   map[string]Seat   // the seats that have public ports, by key
	playing    map[NetworkID]int // members, of the networks that have any
	census     Census
	feeds      map[*Feed]struct{}
	watches    map[*Watch]struct{}
}

// relayState exists while etcd has any trace of a relay.
type relayState struct {
	record           Relay
	recorded, leased bool
	members          map[NetworkID]int
}

func newMirror(log *slog.Logger) *mirror {
	return &mirror{log: log, advanced: make(chan struct{}), feeds: map[*Feed]struct{}{}, watches: map[*Watch]struct{}{}}
}

// load replaces all that the mirror holds.
func (m *mirror) load(ctx context.Context, etcd *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), loadTimeout)
	defer cancel()
	resp, err := etcd.Get(ctx, root, clientv3.WithPrefix())
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resetLocked()
	for w := range m.watches {
		w.loseLocked()
	}
	for _, kv := range resp.Kvs {
		m.applyLocked(kv)
	}
	m.advanceLocked(resp.Header.Revision)
	for f := range m.feeds {
		f.markAllLocked()
	}
	if err := m.keyring.validate(); err != nil {
		return fmt.Errorf("%s: %w", keyringKey, err)
	}
	return nil
}

func (m *mirror) resetLocked() {
	m.networks, m.stamps, m.relays = map[NetworkID]seating{}, map[NetworkID]int64{}, map[RelayID]*relayState{}
	m.bans, m.exposers, m.playing, m.census = bans{}, map[string]Seat{}, map[NetworkID]int{}, Census{}
}

// follow applies changes until ctx ends. A member that has lost its leader ends the watch, which goes on at another.
// After any other failure, such as a compaction, it loads everything again.
func (m *mirror) follow(ctx context.Context, etcd *clientv3.Client) {
	for {
		err := m.watch(ctx, etcd)
		if errors.Is(err, rpctypes.ErrNoLeader) && wake.After(ctx, retryPause) {
			continue
		}
		for err != nil {
			if !wake.After(ctx, retryPause) {
				return
			}
			m.log.Warn("reading etcd's data again", "cause", err)
			err = m.load(ctx, etcd)
		}
	}
}

// watch returns the reason why it stopped.
func (m *mirror) watch(ctx context.Context, etcd *clientv3.Client) error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	for resp := range etcd.Watch(ctx, root, clientv3.WithPrefix(), clientv3.WithRev(m.currentRevision()+1)) {
		if err := resp.Err(); err != nil {
			return err
		}
		m.mu.Lock()
		for _, event := range resp.Events {
			m.applyLocked(event.Kv)
			m.advanceLocked(event.Kv.ModRevision)
		}
		m.mu.Unlock()
	}
	return context.Canceled
}

func (m *mirror) advanceLocked(revision int64) {
	close(m.advanced)
	m.revision, m.advanced = revision, make(chan struct{})
}

// applyLocked ignores keys that it does not know, as a newer replica may write them.
func (m *mirror) applyLocked(kv *mvccpb.KeyValue) {
	var err error
	switch key := string(kv.Key); {
	case strings.HasPrefix(key, seatPrefix):
		err = m.applySeatLocked(kv)
	case strings.HasPrefix(key, stampPrefix):
		err = m.applyStampLocked(key[len(stampPrefix):], kv)
	case strings.HasPrefix(key, relayPrefix):
		var record Relay
		if err = parseValue(kv, &record); err == nil {
			err = m.applyRelayLocked(key[len(relayPrefix):], func(s *relayState) { s.record, s.recorded = record, !deleted(kv) })
		}
	case strings.HasPrefix(key, leasePrefix):
		err = m.applyRelayLocked(key[len(leasePrefix):], func(s *relayState) { s.leased = !deleted(kv) })
	case strings.HasPrefix(key, banPrefix):
		err = m.applyBanLocked(kv)
	case key == keyringKey:
		err = m.applyKeyringLocked(kv)
	}
	if err != nil {
		m.log.Error("ignoring an unreadable entry in etcd", "key", string(kv.Key), "error", err)
	}
}

func (m *mirror) applyKeyringLocked(kv *mvccpb.KeyValue) error {
	var k keyring
	if err := parseValue(kv, &k); err != nil {
		return err
	}
	if err := k.validate(); err != nil {
		return err
	}
	if m.keyring, m.clusterKey = k, k.ClusterKey; k.ClusterKey == nil {
		m.clusterKey = link.DeriveClusterKey(k.TokenKey)
	}
	return nil
}

func (m *mirror) applySeatLocked(kv *mvccpb.KeyValue) error {
	s, err := parseSeat(kv)
	if err != nil {
		return err
	}
	seats := m.networks[s.NetworkID]
	if seats == nil {
		seats = seating{}
		m.networks[s.NetworkID] = seats
	}
	old, existed := seats[s.Address]
	if seats[s.Address] = s; deleted(kv) {
		if delete(seats, s.Address); len(seats) == 0 {
			delete(m.networks, s.NetworkID)
		}
	}
	if existed {
		m.countLocked(old, -1)
	}
	if !deleted(kv) {
		m.countLocked(s, +1)
	}
	m.applyPortsLocked(old, s)
	if old.Live() || s.Live() {
		for f := range m.feeds {
			f.changedLocked(s.NetworkID)
		}
	}
	if old.ID() != s.ID() { // which a member keeps while it is away, and when it resumes
		for w := range m.watches {
			w.addLocked(Change{Member: old})
			w.addLocked(Change{Member: s, Joined: true})
		}
	}
	return nil
}

func (m *mirror) applyStampLocked(name string, kv *mvccpb.KeyValue) error {
	id, err := parseNetworkID(name)
	if err != nil {
		return err
	}
	if m.stamps[id] = kv.ModRevision; deleted(kv) {
		delete(m.stamps, id)
	}
	return nil
}

func (m *mirror) applyBanLocked(kv *mvccpb.KeyValue) error {
	b := ban{revision: kv.ModRevision}
	target, err := parseBanTarget(string(kv.Key))
	if err = cmp.Or(err, parseValue(kv, &b)); err != nil {
		return err
	}
	if m.bans[target] = b; deleted(kv) {
		delete(m.bans, target)
	}
	return nil
}

// countLocked keeps the census, and track of the networks in which each relay has members.
func (m *mirror) countLocked(s Seat, delta int) {
	if !s.Live() {
		m.census.Holds += delta
		return
	}
	count := func(members map[NetworkID]int) {
		if members[s.NetworkID] += delta; members[s.NetworkID] == 0 {
			delete(members, s.NetworkID)
		}
	}
	count(m.playing)
	m.census.Members, m.census.Networks = m.census.Members+delta, len(m.playing)
	if !s.Away {
		m.changeRelayLocked(s.Relay, func(state *relayState) { count(state.members) })
	}
}

func (m *mirror) applyRelayLocked(name string, change func(*relayState)) error {
	var id RelayID
	if err := id.UnmarshalText([]byte(name)); err != nil {
		return err
	}
	m.changeRelayLocked(id, change)
	return nil
}

func (m *mirror) changeRelayLocked(id RelayID, change func(*relayState)) {
	state := m.relays[id]
	if state == nil {
		state = &relayState{members: map[NetworkID]int{}}
		m.relays[id] = state
	}
	if change(state); !state.recorded && !state.leased && len(state.members) == 0 {
		delete(m.relays, id)
	}
}
