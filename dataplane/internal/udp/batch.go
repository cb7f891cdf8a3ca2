package udp

import (
	"net/netip"
	"slices"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/fragment"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

// A batch is sent early once it has this much. That is a run of 16 for each member of a full network.
const (
	batchPackets = 1024
	batchBytes   = 256 << 10
)

// batch gathers the packets that come of one read, to send them with one call. It is for one goroutine at a time.
type batch struct {
	edge   *Edge
	sender *sender

	bytes           []byte // of all its packets
	packets, sorted []departure
	order           []uint64 // for each packet, its client's id and then its index
}

// departure is a packet that is ready for the socket.
type departure struct {
	bytes  []byte
	remote netip.AddrPort
	local  netip.Addr
}

// newBatch gives batches the port's sockets in turn.
func (e *Edge) newBatch() *batch {
	sockets := e.port.sockets
	return &batch{edge: e, sender: newSender(sockets[e.batchCount.Add(1)%uint32(len(sockets))])}
}

// Send adds a datagram for a client.
func (b *batch) Send(route lan.Route, d wire.Datagram) {
	if !route.Extended || !fragment.Needed(d) {
		add(b, route, d)
		return
	}
	for f := range fragment.Split(d, b.edge.splitCount.Add(1)) {
		add(b, route, f)
	}
}

func add[M wire.Message](b *batch, route lan.Route, m M) {
	start := len(b.bytes)
	b.bytes = seal.AppendPacket(b.bytes, route.Sealer, route.ClientID, route.Token, m)
	b.order = append(b.order, uint64(route.ClientID)<<32|uint64(len(b.packets)))
	b.packets = append(b.packets, departure{b.bytes[start:], route.Remote, route.Local})
	if len(b.packets) == batchPackets || len(b.bytes) >= batchBytes {
		b.flush()
	}
}

// Finish gives back a batch from Output.
func (b *batch) Finish() {
	if b != nil {
		b.flush()
		b.edge.batches.Put(b)
	}
}

// flush sends the packets, those for each client together and in their order.
func (b *batch) flush() {
	slices.Sort(b.order)
	for _, key := range b.order {
		b.sorted = append(b.sorted, b.packets[uint32(key)])
	}
	b.edge.drops.Add(drop.SendFailed, b.sender.send(b.sorted))
	b.bytes, b.packets, b.sorted, b.order = b.bytes[:0], b.packets[:0], b.sorted[:0], b.order[:0]
}
