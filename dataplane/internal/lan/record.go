package lan

import (
	"encoding/binary"
	"iter"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/cursor"
)

var be = binary.BigEndian

// record is a datagram between relays, already turned to its readers' view:
//
//	network    16 bytes
//	sender     u64 id, u32 address, u64 home, u32 tenure
//	datagram   u8 proto, u16 sender's port, u16 readers' port, u8 IPX type
//	targets    u16 count, and for each u64 id, u32 address, u64 path sequence
//	payload
type record struct {
	network    NetworkID
	sender     Peer
	datagram   wire.Datagram
	targetList []byte
}

// target is a reader, and the newest of its paths that the sending relay knew.
type target struct {
	id       uint64
	address  wire.Addr
	sequence uint64
}

const targetSize = 20

// peerAt is what a relay can tell of a target from having been sent it. Only a first path is sure to end at the home.
func (t target) peerAt(relay mesh.RelayID) Peer {
	peer := Peer{ID: t.id, Address: t.address, Home: relay}
	if tenure := uint32(t.sequence >> 32); t.sequence == firstPath(tenure).sequence {
		peer.Tenure = tenure
	}
	return peer
}

// appendRecordHead appends all but the payload.
func appendRecordHead(b []byte, network NetworkID, sender Peer, d wire.Datagram, readers []*Member) []byte {
	b = sender.AppendTo(append(b, network[:]...))
	b = be.AppendUint16(be.AppendUint16(append(b, byte(d.Proto)), d.PeerPort), d.LocalPort)
	b = be.AppendUint16(append(b, d.IPXType), uint16(len(readers)))
	for _, m := range readers {
		b = be.AppendUint64(be.AppendUint32(be.AppendUint64(b, m.ID), uint32(m.Address)), m.path.sequence)
	}
	return b
}

func parseRecord(body []byte) (r record, _ error) {
	c := cursor.New(body)
	copy(r.network[:], c.Bytes(len(r.network)))
	r.sender = ReadPeer(&c)
	r.datagram = wire.Datagram{Peer: r.sender.Address, Proto: wire.Proto(c.U8()), PeerPort: c.U16(), LocalPort: c.U16(), IPXType: c.U8()}
	r.targetList = c.Bytes(int(c.U16()) * targetSize)
	r.datagram.Payload = c.Rest()
	if c.Short() || len(r.datagram.Payload) > wire.MaxPayload {
		return record{}, wire.ErrTruncated
	}
	return r, nil
}

func (r record) targets() iter.Seq[target] {
	return func(yield func(target) bool) {
		for c := cursor.New(r.targetList); c.Len() > 0; {
			if !yield(target{id: c.U64(), address: wire.Addr(c.U32()), sequence: c.U64()}) {
				return
			}
		}
	}
}

// AppendTo appends the peer as records between relays carry it.
func (p Peer) AppendTo(b []byte) []byte {
	b = be.AppendUint32(be.AppendUint64(b, p.ID), uint32(p.Address))
	return be.AppendUint32(be.AppendUint64(b, uint64(p.Home)), p.Tenure)
}

// ReadPeer is the inverse of AppendTo.
func ReadPeer(c *cursor.Cursor) Peer {
	return Peer{ID: c.U64(), Address: wire.Addr(c.U32()), Home: mesh.RelayID(c.U64()), Tenure: c.U32()}
}
