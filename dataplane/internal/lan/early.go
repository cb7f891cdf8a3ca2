package lan

import (
	"bytes"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

// earlyDatagrams wait for a member whose peers heard of its join or its resume before its own relay did.
type earlyDatagrams struct {
	datagrams []wire.Datagram
	size      int
	since     time.Time
}

// That lasts milliseconds, so one burst is the most that can come. Those that wait longer are for a member that is away.
const (
	earlyCount = 1000
	earlySize  = 256 << 10
	earlyAge   = time.Second
)

func (m *Member) keepEarlyLocked(d wire.Datagram) {
	e := &m.early
	if time.Since(e.since) > earlyAge {
		m.dropEarlyLocked()
		e.since = time.Now()
	}
	if len(e.datagrams) == earlyCount || e.size+len(d.Payload) > earlySize {
		m.network.sw.cfg.Drops.Add(drop.ReaderBacklog, 1)
		return
	}
	d.Payload = bytes.Clone(d.Payload)
	e.datagrams, e.size = append(e.datagrams, d), e.size+len(d.Payload)
}

func (m *Member) deliverEarlyLocked() {
	if time.Since(m.early.since) <= earlyAge {
		for _, d := range m.early.datagrams {
			m.deliverOverTCPLocked(d)
		}
		m.early.datagrams = nil
	}
	m.dropEarlyLocked()
}

func (m *Member) dropEarlyLocked() {
	m.network.sw.cfg.Drops.Add(drop.NoSuchMember, len(m.early.datagrams))
	m.early = earlyDatagrams{}
}
