package tunnel

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
)

// pairedClient finds its one peer at any address.
type pairedClient struct {
	lonelyClient
	peer lan.Peer
}

func (c *pairedClient) Find(wire.Addr) (lan.Peer, bool) { return c.peer, true }

// Whatever two clients say to each other, neither gets bytes that were not sent, and nothing outlives them.
// Each step is three bytes: what to do and who does it, the stream, and an amount.
func FuzzFramesFromClients(f *testing.F) {
	f.Add([]byte{0, 1, 0, 3, 0x80, 0, 4, 1, 200, 11, 0, 0, 6, 1, 0, 7, 0x80, 0, 10, 0, 0, 12, 0, 99, 8, 1, 0})
	f.Fuzz(func(t *testing.T, steps []byte) {
		synctest.Test(t, func(t *testing.T) {
			records := make(chan []byte, 1<<16)
			hub := NewHub(Limits{Streams: 2, Buffer: 32 << 10, Stall: 20 * time.Second}, new(drop.Counters),
				func(_ mesh.RelayID, _ mesh.Kind, head, payload []byte) { records <- slices.Concat(head, payload) })
			settle := func(wait time.Duration) {
				for time.Sleep(wait); len(records) > 0; {
					hub.FromMesh(<-records)
				}
			}
			var tables [2]*Table
			for i, pair := range [][2]lan.Peer{{alice, bob}, {bob, alice}} {
				client := &pairedClient{peer: pair[1]}
				tables[i] = hub.NewTable(client)
				tables[i].Start(pair[0], client)
			}
			for step := range slices.Chunk(steps[:min(len(steps)/3, 200)*3], 3) {
				table, id, amount := tables[step[0]%2], uint32(step[1]&0x80)<<24|uint32(step[1]&3), int(step[2])
				switch step[0] / 2 % 7 {
				case 0:
					table.Handle(wire.StreamOpen{StreamID: id})
				case 1:
					table.Handle(wire.StreamAccept{StreamID: id})
				case 2:
					table.Handle(wire.StreamData{StreamID: id, Data: bytes.Repeat([]byte{1}, amount*200)})
				case 3:
					table.Handle(wire.StreamClose{StreamID: id})
				case 4:
					table.Handle(wire.StreamReject{StreamID: id, Reason: wire.StreamReason(amount)})
				case 5:
					table.AppendFrames(nil, 1+amount*200)
				case 6:
					settle(time.Duration(amount) * 100 * time.Millisecond)
				}
				if settle(0); hub.Count() > 8 || tables[0].traffic.Out.Load() > tables[1].traffic.In.Load() {
					t.Fatalf("%d ends are kept, and %d bytes came of %d", hub.Count(), tables[0].traffic.Out.Load(), tables[1].traffic.In.Load())
				}
			}
			tables[0].Leave()
			tables[1].Leave()
			for range 60 {
				settle(time.Second)
			}
			if hub.Count() != 0 || hub.bequeathed.Load() != 0 || len(hub.receivers) != 0 {
				t.Fatalf("%d ends, %d bytes and %d tables are left", hub.Count(), hub.bequeathed.Load(), len(hub.receivers))
			}
		})
	})
}
