// Package tap copies a network's packets for whoever is capturing them. While nobody is, a packet costs one load of a pointer.
package tap

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// bufferBytes is what may wait for one reader. Past that, packets are left out, as no game may wait for a capture.
	bufferBytes = 8 << 20
	// batchBytes keeps an answer well within what gRPC takes.
	batchBytes = 1 << 20
	// packetCost is charged for each packet that waits, beyond its bytes.
	packetCost = 128
)

// Taps are those of one relay. The zero value has none.
type Taps struct {
	mu   sync.Mutex             // for writers of open
	open atomic.Pointer[[]*tap] // nil if there is none
}

type tap struct {
	network [16]byte
	filled  wake.Signal

	mu      sync.Mutex
	packets []*clusterv1.CapturedPacket
	size    int
	missed  uint64
}

// On reports whether Copy is worth calling.
func (ts *Taps) On() bool { return ts.open.Load() != nil }

// Copy takes a Datagram or Segment as its sender wrote it. It never blocks.
func (ts *Taps) Copy(network [16]byte, sender wire.Addr, m wire.Message) {
	for _, t := range ts.all() {
		if t.network == network {
			t.add(sender, m)
		}
	}
}

// Listen passes a network's packets to send, until that fails or ctx ends. The first batch is empty.
func (ts *Taps) Listen(ctx context.Context, network [16]byte, send func(*clusterv1.CaptureResponse) error) error {
	t := &tap{network: network, filled: wake.New()}
	ts.change(func(all []*tap) []*tap { return append(all, t) })
	defer ts.change(func(all []*tap) []*tap { return slices.DeleteFunc(all, func(other *tap) bool { return other == t }) })
	for batch := new(clusterv1.CaptureResponse); ; batch = t.take() {
		if err := send(batch); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.filled:
		}
	}
}

func (ts *Taps) all() []*tap {
	if open := ts.open.Load(); open != nil {
		return *open
	}
	return nil
}

func (ts *Taps) change(f func([]*tap) []*tap) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if all := f(slices.Clone(ts.all())); len(all) > 0 {
		ts.open.Store(&all)
	} else {
		ts.open.Store(nil)
	}
}

func (t *tap) add(sender wire.Addr, m wire.Message) {
	defer t.filled.Send()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.size >= bufferBytes {
		t.missed++
		return
	}
	p := &clusterv1.CapturedPacket{UnixNanos: time.Now().UnixNano(), Sender: uint32(sender), Message: wire.Append(nil, m)}
	t.packets, t.size = append(t.packets, p), t.size+len(p.Message)+packetCost
}

func (t *tap) take() *clusterv1.CaptureResponse {
	t.mu.Lock()
	defer t.mu.Unlock()
	var count, size int
	for ; count < len(t.packets) && size < batchBytes; count++ {
		size += len(t.packets[count].Message) + packetCost
	}
	batch := &clusterv1.CaptureResponse{Packets: slices.Clone(t.packets[:count]), Missed: t.missed}
	if t.packets, t.size, t.missed = slices.Delete(t.packets, 0, count), t.size-size, 0; t.size > 0 {
		t.filled.Send()
	}
	return batch
}
