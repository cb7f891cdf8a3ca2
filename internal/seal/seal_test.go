package seal

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/lanyard-relay/lanyard/api/wire"
)

var key = bytes.Repeat([]byte{7}, KeySize)

func open(o *Opener, packet []byte) error {
	packet = bytes.Clone(packet)
	p, _ := wire.ParsePacket(packet)
	sealed, _ := wire.ParseSealed(p.Body)
	_, _, err := o.Open(packet, sealed)
	return err
}

// This is the example in docs/protocol.md, which was worked out with another library.
func TestSealedBytesNeverChange(t *testing.T) {
	s := NewSealer(key, 3, ToRelay)
	AppendPacket(nil, s, 1, 2, wire.UDPHello{})
	if got := hex.EncodeToString(AppendPacket(nil, s, 1, 2, wire.UDPHello{})); got != "0000000100000002b2000000000000000300000000000000013d642246a9510e4035c18526ebecb79898" {
		t.Fatalf("got %s", got)
	}
}

func TestOnlyTheVeryPacketOpensAndOnlyOnce(t *testing.T) {
	packet, o := AppendPacket(nil, NewSealer(key, 3, ToRelay), 1, 2, wire.Datagram{Payload: []byte("hi")}), NewOpener(key, 3, ToRelay)
	errs := []error{open(NewOpener(key, 4, ToRelay), packet), open(NewOpener(key, 3, ToClient), packet), open(NewOpener(key[1:], 3, ToRelay), packet)}
	for i := range packet {
		altered := bytes.Clone(packet)
		altered[i] ^= 1
		errs = append(errs, open(o, altered), open(o, packet[:i]))
	}
	for i, err := range errs {
		if !errors.Is(err, ErrForged) {
			t.Fatalf("packet %d gave %v", i, err)
		}
	}
	if first, second := open(o, packet), open(o, packet); first != nil || !errors.Is(second, ErrReplayed) {
		t.Fatalf("got %v, and then %v", first, second)
	}
}

func TestTheWindowTakesNoCounterTwiceAndEveryRecentOneOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var w window
		seen, highest := map[uint64]bool{}, uint64(0)
		base := rapid.SampledFrom([]uint64{0, math.MaxUint64 - 5000}).Draw(t, "base")
		for _, n := range rapid.SliceOfN(rapid.Uint64Range(base, base+5000), 0, 500).Draw(t, "counters") {
			highest = max(highest, n)
			if taken := w.add(n); taken && seen[n] || !taken && !seen[n] && highest-n <= 1024 {
				t.Fatalf("%d after %d was taken: %t", n, highest, taken)
			}
			seen[n] = true
		}
	})
}
