package pcap

import (
	"bytes"
	"slices"
	"testing"

	"github.com/gopacket/gopacket/pcapgo"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

func TestAPacketWaitsForEarlierOnesFromOtherRelays(t *testing.T) {
	f, err := New(LAN{})
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	for _, times := range [][]int64{{2, 4}, {1, 3, 6}, {5}, nil} {
		for _, at := range times {
			f.Add([]*clusterv1.CapturedPacket{{UnixNanos: at, Message: wire.Append(nil, wire.Datagram{})}, {UnixNanos: at, Message: []byte{0xEE}}})
		}
		pieces, err := f.Take()
		if err != nil {
			t.Fatal(err)
		}
		file.Write(slices.Concat(pieces...))
	}
	reader, err := pcapgo.NewNgReader(&file, pcapgo.DefaultNgReaderOptions)
	if err != nil {
		t.Fatal(err)
	}
	var got []int64
	for _, info, err := reader.ReadPacketData(); err == nil; _, info, err = reader.ReadPacketData() {
		got = append(got, info.Timestamp.UnixNano())
	}
	if !slices.Equal(got, []int64{1, 2, 3, 4, 5, 6}) {
		t.Errorf("the frames' times are %v", got)
	}
}
