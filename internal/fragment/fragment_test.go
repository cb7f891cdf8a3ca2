package fragment

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lanyard-relay/lanyard/api/wire"
)

func split(size int, id uint32) (body []byte, pieces []wire.Fragment) {
	d := wire.Datagram{Peer: 1, Payload: make([]byte, size)}
	rand.Read(d.Payload)
	for f := range Split(d, id) {
		f.Piece = bytes.Clone(f.Piece)
		pieces = append(pieces, f)
	}
	return wire.Append(nil, d)[1:], pieces
}

func TestOnlyWhatDoesNotFitIsCut(t *testing.T) {
	if Needed(wire.Datagram{Payload: make([]byte, 1174)}) || !Needed(wire.Datagram{Payload: make([]byte, 1175)}) {
		t.Fatal("the line is not at 1,184 bytes of body")
	}
}

func TestDatagramsComeTogetherFromPiecesInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var a Assembler
		for range 3 { // in slots that have been used
			want, all := map[uint32][]byte{}, []wire.Fragment(nil)
			for id, size := range rapid.SliceOfN(rapid.IntRange(1175, 65488), 1, atOnce).Draw(t, "sizes") {
				body, pieces := split(size, uint32(id))
				want[uint32(id)], all = body, append(all, pieces...)
			}
			for _, f := range rapid.Permutation(all).Draw(t, "order") {
				if body, lost := a.Add(f, time.Time{}); lost > 0 || body != nil && !bytes.Equal(body, want[f.ID]) {
					t.Fatalf("datagram %d is wrong, or %d were lost", f.ID, lost)
				} else if body != nil {
					delete(want, f.ID)
				}
			}
			if len(want) > 0 {
				t.Fatalf("%d datagrams never came", len(want))
			}
		}
	})
}

func TestWhatStaysIncompleteIsCountedAndFreed(t *testing.T) {
	var a Assembler
	var counts []int
	start := time.Now()
	for id := range uint32(atOnce + 1) {
		_, pieces := split(2000, id)
		a.Add(pieces[0], start)
		_, lost := a.Add(pieces[0], start)
		counts = append(counts, lost)
	}
	counts = append(counts, a.Expire(start.Add(Wait)), a.Expire(start.Add(Wait+1)), len(a.slots))
	if !slices.Equal(counts, []int{0, 0, 0, 0, 0, 0, atOnce, 0}) {
		t.Fatalf("got %v", counts)
	}
}

// Whatever pieces come, a body holds no byte but theirs. Each is four bytes: id, index, count and how short it is.
func FuzzPieces(f *testing.F) {
	f.Add([]byte{1, 1, 2, 9, 1, 0, 2, 0, 2, 0, 1, 255, 3, 0, 0, 0})
	f.Fuzz(func(t *testing.T, steps []byte) {
		var a Assembler
		for s := range slices.Chunk(steps[:len(steps)/4*4], 4) {
			piece := bytes.Repeat([]byte{s[0]}, max(pieceSize-5*int(s[3]), 0))
			body, _ := a.Add(wire.Fragment{ID: uint32(s[0]), Index: s[1], Count: s[2], Piece: piece}, time.Time{})
			if bytes.Count(body, []byte{s[0]}) != len(body) || len(a.slots) > atOnce {
				t.Fatalf("%v completed %d bytes, with %d slots", s, len(body), len(a.slots))
			}
		}
	})
}
