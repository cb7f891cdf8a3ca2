// Package pcap writes what members send as the pcapng of an Ethernet that they might have shared: datagrams as UDP or
// IPX (frames.go), and streams as TCP (tcp.go).
package pcap

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// pieceBytes keeps a piece well within what gRPC takes.
const pieceBytes = 1 << 20

// File is one capture.
type File struct {
	lan         LAN
	connections connections

	waiting []*clusterv1.CapturedPacket
	due     int64 // the latest time among the packets that were waiting at the last Take
	writer  *pcapgo.NgWriter
	written bytes.Buffer
	scratch gopacket.SerializeBuffer
	frames  uint64
}

// New returns a file that has only its header.
func New(lan LAN) (_ *File, err error) {
	f := &File{lan: lan, scratch: gopacket.NewSerializeBuffer()}
	f.writer, err = pcapgo.NewNgWriterInterface(&f.written,
		pcapgo.NgInterface{Name: "lanyard", LinkType: layers.LinkTypeEthernet, TimestampResolution: 9},
		pcapgo.NgWriterOptions{SectionInfo: pcapgo.NgSectionInfo{Application: "Lanyard"}})
	return f, err
}

// Add takes packets from one relay.
func (f *File) Add(packets []*clusterv1.CapturedPacket) { f.waiting = append(f.waiting, packets...) }

// Frames counts those that Take has given out.
func (f *File) Frames() uint64 { return f.frames }

// Take returns more of the file, in order of time. A packet waits for one more call, in case another relay has an earlier one.
func (f *File) Take() (pieces [][]byte, _ error) {
	slices.SortStableFunc(f.waiting, func(a, b *clusterv1.CapturedPacket) int { return cmp.Compare(a.UnixNanos, b.UnixNanos) })
	for more := true; more; {
		for len(f.waiting) > 0 && f.waiting[0].UnixNanos <= f.due && f.written.Len() < pieceBytes {
			if err := f.write(f.waiting[0]); err != nil {
				return nil, err
			}
			f.waiting[0], f.waiting = nil, f.waiting[1:]
		}
		if err := f.writer.Flush(); err != nil {
			return nil, err
		}
		if more = f.written.Len() > 0; more {
			pieces = append(pieces, bytes.Clone(f.written.Next(f.written.Len())))
		}
	}
	if len(f.waiting) > 0 {
		f.due = f.waiting[len(f.waiting)-1].UnixNanos
	}
	return pieces, nil
}

func (f *File) write(p *clusterv1.CapturedPacket) error {
	at := time.Unix(0, p.UnixNanos)
	for _, parts := range f.framesOf(p, at) {
		if err := gopacket.SerializeLayers(f.scratch, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, parts...); err != nil {
			return err
		}
		data := f.scratch.Bytes()
		if err := f.writer.WritePacket(gopacket.CaptureInfo{Timestamp: at, CaptureLength: len(data), Length: len(data)}, data); err != nil {
			return err
		}
		f.frames++
	}
	return nil
}

// framesOf passes over what it does not know, as a relay of a later release may send more.
func (f *File) framesOf(p *clusterv1.CapturedPacket, at time.Time) []frame {
	if len(p.Message) == 0 {
		return nil
	}
	message, err := wire.Parse(wire.Type(p.Message[0]), p.Message[1:])
	if err != nil {
		return nil
	}
	switch m := message.(type) {
	case wire.Datagram:
		return []frame{f.lan.datagramFrame(wire.Addr(p.Sender), m)}
	case wire.Segment:
		return f.connections.framesOf(wire.Addr(p.Sender), m, at)
	}
	return nil
}
