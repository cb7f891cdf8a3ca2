package tunnel

import (
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
)

// Handle takes a frame from the client. It ignores those that are not about a stream that it knows.
func (tb *Table) Handle(message wire.Message) {
	switch m := message.(type) {
	case wire.StreamOpen:
		tb.open(m)
	case wire.StreamAccept:
		tb.change(m.StreamID, func(t *tunnel) { t.end.Accept() })
	case wire.StreamData:
		tb.change(m.StreamID, func(t *tunnel) {
			t.end.Write(m.Data)
			tb.traffic.In.Add(uint64(len(m.Data)))
			tb.hub.Traffic.In.Add(uint64(len(m.Data)))
		})
	case wire.StreamClose:
		tb.change(m.StreamID, func(t *tunnel) {
			t.end.Close()
			if t.clientClosed = true; t.toldClose {
				tb.releaseLocked(t)
			}
		})
	case wire.StreamReject:
		tb.change(m.StreamID, func(t *tunnel) {
			t.end.Reset(m.Reason)
			tb.releaseLocked(t)
		})
	}
}

func (tb *Table) open(m wire.StreamOpen) {
	peer, found := tb.member.Find(m.Peer)
	tb.mu.Lock()
	defer tb.mu.Unlock()
	refuse := func(reason wire.StreamReason) {
		tb.client.Send(wire.StreamReject{StreamID: m.StreamID, Reason: reason})
	}
	switch {
	case m.StreamID >= wire.FirstDeliveredStream || tb.byID[m.StreamID] != nil:
		refuse(wire.StreamRefused)
	case !found:
		refuse(wire.StreamNoSuchPeer)
	case tb.fullLocked():
		refuse(wire.StreamLimit)
	default:
		now, name := time.Now(), wire.StreamName{PeerPort: m.PeerPort, LocalPort: m.LocalPort, StreamID: tb.nextOpeningLocked(peer)}
		tb.stepLocked(tb.addLocked(peer, name, m.StreamID, now), now)
	}
}

func (tb *Table) nextOpeningLocked(peer lan.Peer) uint32 {
	for {
		if tb.opened = (tb.opened + 1) % wire.FirstDeliveredStream; tb.all[streamKey{peer.ID, tb.opened}] == nil {
			return tb.opened
		}
	}
}

func (tb *Table) change(id uint32, f func(*tunnel)) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if t := tb.byID[id]; t != nil {
		f(t)
		tb.stepLocked(t, time.Now())
	}
}

// tellLocked sees to it that the client hears what is new.
func (tb *Table) tellLocked(t *tunnel) {
	if !t.name.Delivered() && !t.toldAccept && t.end.Accepted() {
		t.toldAccept = true
		tb.client.Send(wire.StreamAccept{StreamID: t.id})
	}
	_, cut := t.end.Cut()
	if !t.queued && (len(t.end.Peek()) > 0 || t.end.Finished() && !t.toldClose || cut) {
		t.queued, tb.ready = true, append(tb.ready, t)
		tb.client.Wake()
	}
}

// AppendFrames appends frames for the client, a frame from each stream in turn, until b has size bytes.
// Frames given to Send go first, and under the same lock, or a stream's data could overtake its opening.
func (tb *Table) AppendFrames(b []byte, size int) []byte {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	b = tb.client.AppendSent(b)
	for len(tb.ready) > 0 && len(b) < size {
		t := tb.ready[0]
		t.queued, tb.ready[0], tb.ready = false, nil, tb.ready[1:]
		if !t.released {
			b = tb.appendFrameLocked(b, t)
			tb.stepLocked(t, time.Now())
		}
	}
	return b
}

func (tb *Table) appendFrameLocked(b []byte, t *tunnel) []byte {
	data := t.end.Peek()
	reason, cut := t.end.Cut()
	switch {
	case len(data) > 0:
		b = wire.AppendFrame(b, wire.StreamData{StreamID: t.id, Data: data})
		t.end.Consume(len(data))
		tb.traffic.Out.Add(uint64(len(data)))
		tb.hub.Traffic.Out.Add(uint64(len(data)))
	// After the client's own close, another would be the stream's last frame, and hide a reset behind it.
	case t.end.Finished() && !t.toldClose && (!cut || !t.clientClosed):
		b = wire.AppendFrame(b, wire.StreamClose{StreamID: t.id})
		if t.toldClose = true; t.clientClosed {
			tb.releaseLocked(t)
		}
	case cut:
		b = wire.AppendFrame(b, wire.StreamReject{StreamID: t.id, Reason: reason})
		tb.releaseLocked(t)
	}
	return b
}
