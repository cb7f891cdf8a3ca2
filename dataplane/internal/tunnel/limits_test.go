package tunnel

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

func TestAClientIsHeldUpPastItsBufferAndFreedAtTheStallTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, client := newHub(new([]wire.Segment)), new(lonelyClient)
		defer hub.Close()
		hub.limits.Stall = time.Second
		table := hub.NewTable(client)
		table.Start(bob, client)
		defer table.Leave()
		hub.FromMesh(record(opening))
		expect := func(when string, overfull bool) {
			t.Helper()
			if table.Overfull() != overfull {
				t.Fatalf("%s, overfull is %t", when, !overfull)
			}
		}
		table.Handle(wire.StreamData{StreamID: wire.FirstDeliveredStream, Data: make([]byte, hub.limits.Buffer)})
		expect("at the limit", false)
		table.Handle(wire.StreamData{StreamID: wire.FirstDeliveredStream, Data: []byte{1}})
		expect("a byte past it", true)

		since := time.Now()
		time.Sleep(hub.limits.Stall - 1)
		table.ResetStuck(since)
		expect("just before the timeout", true)
		time.Sleep(time.Nanosecond)
		table.ResetStuck(since)
		expect("at the timeout", false)
	})
}
