package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// A download is a patterned stream between Go clients that the test lets through a part at a time.
type download struct {
	t       *testing.T
	to      net.Conn
	want    *rand.ChaCha8
	written <-chan error
	left    int
}

func startDownload(t *testing.T, from, to *goClient, size int) *download {
	t.Helper()
	near, far, err := to.connectTo(from)
	noError(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return &download{t: t, to: near, want: rand.NewChaCha8([32]byte{}), left: size, written: inBackground(t, func() error {
		defer far.Close()
		_ = far.SetDeadline(time.Now().Add(4 * testbed.Patience))
		_, err := io.CopyN(far, rand.NewChaCha8([32]byte{}), int64(size))
		return err
	})}
}

// read checks the next bytes, and returns the longest pause among them.
func (d *download) read(size int) (pause time.Duration) {
	d.t.Helper()
	got, want := make([]byte, 64<<10), make([]byte, 64<<10)
	for d.left -= size; size > 0; {
		start := time.Now()
		noError(d.t, d.to.SetDeadline(start.Add(testbed.Patience)))
		n, err := d.to.Read(got[:min(size, len(got))])
		noError(d.t, err)
		if _, _ = d.want.Read(want[:n]); !bytes.Equal(got[:n], want[:n]) {
			d.t.Fatalf("wrong bytes, %d before the end", d.left+size)
		}
		size, pause = size-n, max(pause, time.Since(start))
	}
	return pause.Round(time.Millisecond)
}

func (d *download) finish() {
	d.t.Helper()
	d.read(d.left)
	_, err := d.to.Read(make([]byte, 1))
	expectError(d.t, err, io.EOF)
	noError(d.t, <-d.written)
}

// A volley is numbered datagrams from one Go client to another, a few milliseconds apart.
type volley struct {
	t       *testing.T
	stop    func()
	sent    atomic.Uint32
	mu      sync.Mutex
	arrived map[uint32]int
	heardAt time.Time
	longest time.Duration
}

func startVolley(t *testing.T, from, to *goClient) *volley {
	t.Helper()
	out, in := from.socket(0), to.socket(0)
	noError(t, out.SetDeadline(time.Time{}))
	noError(t, in.SetDeadline(time.Time{}))
	v := &volley{t: t, arrived: map[uint32]int{}, heardAt: time.Now()}
	var sending, reading sync.WaitGroup
	v.stop = func() { out.Close(); sending.Wait() }
	t.Cleanup(func() { v.stop(); in.Close(); reading.Wait() })
	sending.Go(func() {
		for target := in.LocalAddr(); ; v.sent.Add(1) {
			if _, err := out.WriteTo(binary.BigEndian.AppendUint32(nil, v.sent.Load()), target); err != nil {
				return
			}
			time.Sleep(3 * time.Millisecond)
		}
	})
	reading.Go(func() {
		for b := make([]byte, 4); ; {
			if _, _, err := in.ReadFrom(b); err != nil {
				return
			}
			v.mu.Lock()
			v.arrived[binary.BigEndian.Uint32(b)]++
			v.longest, v.heardAt = max(v.longest, time.Since(v.heardAt)), time.Now()
			v.mu.Unlock()
		}
	})
	return v
}

// awaitFlow waits for a datagram that is sent from now on, and returns the longest silence since the last call.
func (v *volley) awaitFlow() (pause time.Duration) {
	v.t.Helper()
	from := v.sent.Load() + 1
	testbed.Eventually(v.t, "datagrams to flow", func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		for n := from; n <= v.sent.Load(); n++ {
			if v.arrived[n] > 0 {
				pause, v.longest = v.longest, 0
				return true
			}
		}
		return false
	})
	return pause.Round(time.Millisecond)
}

func (v *volley) expectEachOnce() {
	v.t.Helper()
	v.awaitFlow()
	v.stop()
	for n := range v.sent.Load() {
		testbed.Eventually(v.t, fmt.Sprint("datagram ", n, " of ", v.sent.Load(), ", once"), func() bool {
			v.mu.Lock()
			defer v.mu.Unlock()
			return v.arrived[n] == 1
		})
	}
}
