package load

import (
	"context"
	"encoding/binary"
	"sync/atomic"
	"time"
)

// LeastSize is that of a payload with nothing but the time at which it was sent.
const LeastSize = 8

// Sockets are what a load is sent through. They give whatever arrives to Datagrams.Arrive.
type Sockets interface {
	Senders() int
	Send(sender int, payloads [][]byte)
	// Wait returns at that time or soon after.
	Wait(until time.Time)
}

// Datagrams is one run of a load.
type Datagrams struct {
	// Rate is a second's worth from all senders together. Zero is as many as can be sent.
	Rate float64
	// Burst is how many each sender sends in its turn, and Size their payloads'.
	Burst, Size int

	Sent   atomic.Int64
	Delays Histogram // of those that have arrived
}

var epoch = time.Now()

// Arrive takes a payload. It is safe for concurrent use.
func (d *Datagrams) Arrive(payload []byte) {
	if len(payload) == d.Size {
		d.Delays.Add(time.Since(epoch) - time.Duration(binary.BigEndian.Uint64(payload)))
	}
}

// Send gives the senders their turns until ctx ends. If it falls behind it catches up, so a slow relay gets no easier load.
func (d *Datagrams) Send(ctx context.Context, sockets Sockets) {
	payloads := make([][]byte, d.Burst)
	for i := range payloads {
		payloads[i] = make([]byte, d.Size)
	}
	for start, turn := time.Now(), 0; ; turn++ {
		if sockets.Wait(due(start, turn*d.Burst, d.Rate)); ctx.Err() != nil {
			return
		}
		now := time.Since(epoch)
		for _, payload := range payloads {
			binary.BigEndian.PutUint64(payload, uint64(now))
		}
		d.Sent.Add(int64(d.Burst))
		sockets.Send(turn%sockets.Senders(), payloads)
	}
}

func due(start time.Time, n int, perSecond float64) time.Time {
	if perSecond == 0 {
		return start
	}
	return start.Add(time.Duration(float64(n) / perSecond * float64(time.Second)))
}
