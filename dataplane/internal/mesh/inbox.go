package mesh

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

// inboxBatches may wait for each reader. More wait in the NATS client, which counts what it drops.
const inboxBatches = 16

// sort gives all of a relay's batches to the same reader, which keeps their order.
func (m *Mesh) sort(msg *nats.Msg) {
	h, _, _ := parseBatch(msg.Data) // the first reader counts those that are bad
	select {
	case m.inboxes[uint64(h.from)%uint64(len(m.inboxes))] <- msg.Data:
	case <-m.stopped:
	}
}

func (m *Mesh) read(ctx context.Context, inbox <-chan []byte, handle Handler) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-inbox:
			m.receive(message, handle)
		}
	}
}

func (m *Mesh) receive(message []byte, handle Handler) {
	h, records, err := parseBatch(message)
	if err != nil {
		m.drops.Add(drop.Malformed, 1)
		return
	}
	now := m.now()
	late, ask := m.ages.judge(h, now)
	if ask {
		m.Send(h.from, askTime, appendTime(nil, now), nil)
	}
	handle(h.from, func(yield func(Kind, []byte) bool) {
		for kind, body := range records {
			if late && kind.perishable() {
				m.drops.Add(drop.MeshStale, 1)
			} else if !m.receiveOwn(h, kind, body) && !yield(kind, body) {
				return
			}
		}
	})
}

// countOverruns copies the count of messages that the NATS client discarded into the relay's own.
func (m *Mesh) countOverruns(ctx context.Context) {
	counted := 0
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		subscriptions := m.subscribed()
		if len(subscriptions) == 0 {
			continue
		}
		if dropped, err := subscriptions[0].Dropped(); err == nil {
			m.drops.Add(drop.MeshOverrun, dropped-counted)
			counted = dropped
		}
	}
}
