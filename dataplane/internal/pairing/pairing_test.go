package pairing

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/flow"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
)

var key = []byte("key")

func handshake(id byte) []byte {
	packet := append([]byte(magic), make([]byte, leastLength-len(magic))...)
	packet[guidAt] = id
	mac := hmac.New(sha256.New, key)
	mac.Write(packet)
	return mac.Sum(packet[:macAt])
}

// world is three relays, whose records take up to a few milliseconds. Peers are known by their ports.
type world struct {
	relays [3]*Pairs
	drops  drop.Counters

	mu     sync.Mutex
	random *rand.Rand
	loss   float64
	lost   []byte // the verbs that never arrive
	heard  map[uint16][]string
}

func inWorld(t *testing.T, limits Limits, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{random: rand.New(rand.NewPCG(1, 2)), heard: map[uint16][]string{}}
		ctx, stop := context.WithCancel(t.Context())
		defer time.Sleep(time.Second)
		defer stop()
		for i := range w.relays {
			self := mesh.RelayID(i + 1)
			w.relays[i] = New(Config{
				Limits: limits, Self: self, Key: key, Drops: &w.drops, SendUDP: w.hear,
				SendMesh: func(to mesh.RelayID, _ mesh.Kind, head, payload []byte) {
					w.post(self, to, slices.Concat(head, payload))
				},
			})
			go w.relays[i].Run(ctx)
		}
		test(t, w)
	})
}

func (w *world) post(from, to mesh.RelayID, record []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.lost, record[0]) {
		return
	}
	for i, relay := range w.relays {
		if (to == mesh.Everyone || to == mesh.RelayID(i+1)) && w.random.Float64() >= w.loss {
			time.AfterFunc(time.Duration(w.random.IntN(5e6)), func() { relay.FromMesh(from, record) })
		}
	}
}

func (w *world) lose(verbs ...byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost = verbs
}

func (w *world) hear(to flow.Flow, payload []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(payload) < leastLength {
		w.heard[to.Remote.Port()] = append(w.heard[to.Remote.Port()], string(payload))
	}
	return nil
}

type peer struct {
	relay int
	port  uint16
}

func (w *world) send(from peer, datagram []byte) {
	w.relays[from.relay].FromUDP(flow.Flow{Remote: netip.AddrPortFrom(netip.IPv6Loopback(), from.port)}, datagram)
}

func (w *world) shake(id byte, peers ...peer) {
	for _, p := range peers {
		w.send(p, handshake(id))
		time.Sleep(20 * time.Millisecond)
	}
	time.Sleep(time.Second)
}

// whoHears has each peer send its port, and returns what each port got.
func (w *world) whoHears(peers ...peer) map[uint16][]string {
	for _, p := range peers {
		w.send(p, fmt.Append(nil, p.port))
	}
	time.Sleep(10 * time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	heard := w.heard
	w.heard = map[uint16][]string{}
	return heard
}

func (w *world) expect(t *testing.T, want string, peers ...peer) {
	t.Helper()
	if got := fmt.Sprint(w.whoHears(peers...)); got != "map["+want+"]" {
		t.Fatalf("got %s, want %s", got, want)
	}
}

var (
	roomy      = Limits{Paired: 1000, Waiting: 1000, Timeout: 30 * time.Second}
	a, b, c, d = peer{0, 1}, peer{1, 2}, peer{2, 3}, peer{2, 4}
)

func TestTheFirstTwoPairAndLaterOnesDoNotEvenWithEachOther(t *testing.T) {
	inWorld(t, roomy, func(t *testing.T, w *world) {
		w.shake(1, a, b, c)
		w.shake(1, c, d, c, d)
		w.expect(t, "1:[2] 2:[1]", a, b, c, d)
		w.shake(2, c, d)
		w.expect(t, "1:[2] 2:[1] 3:[4] 4:[3]", a, b, c, d)
		w.shake(3, a, c) // the same sockets, for the next match
		w.expect(t, "1:[3] 3:[1]", a, b, c, d)
	})
}

func TestThreeAtOnceMakeOnePairThoughRecordsAreLost(t *testing.T) {
	inWorld(t, roomy, func(t *testing.T, w *world) {
		for round := range uint16(200) {
			peers := []peer{{0, 3*round + 1}, {1, 3*round + 2}, {int(round % 3), 3*round + 3}}
			// Even without loss, three can make their offers in a ring, and all start again.
			for _, loss := range [14]float64{0.3, 0.3} {
				w.mu.Lock()
				w.loss = loss
				w.mu.Unlock()
				for _, p := range peers {
					w.send(p, handshake(byte(round+1)))
					time.Sleep(time.Duration(round%4) * time.Millisecond)
				}
				time.Sleep(time.Second)
			}
			if heard := w.whoHears(peers...); len(heard) != 2 {
				t.Fatalf("round %d: %v", round, heard)
			}
		}
	})
}

func TestAPairThatOnlyOneKnowsOfGoesBeforeAnOfferToAThird(t *testing.T) {
	inWorld(t, roomy, func(t *testing.T, w *world) {
		w.lose(data)
		w.shake(1, a, b)
		time.Sleep(offerTime)
		w.shake(1, c) // a offers again, and b has c forgotten
		w.lose()
		w.shake(1, a)
		w.expect(t, "1:[2] 2:[1]", a, b, c)
	})
}

func TestAnEndWhosePartnerHasPairedWithAnotherStandsInNobodysWay(t *testing.T) {
	inWorld(t, roomy, func(t *testing.T, w *world) {
		w.lose(data)
		w.shake(1, a, b)
		time.Sleep(offerTime)
		w.lose(taken)
		w.shake(1, c)
		w.lose()
		w.expect(t, "1:[3] 3:[1]", a, b, c)

		w.lose(offer, claim) // so that any taken is heard first
		moved := peer{0, c.port}
		w.shake(1, moved)
		if _, waiting := w.relays[moved.relay].Count(); waiting != 1 {
			t.Fatal("the moved flow was turned away")
		}
		w.lose()
		w.shake(1, moved)
		w.expect(t, "1:[3] 3:[1]", a, b, moved)
	})
}

func TestAFlowThatMovesShakesHandsAgain(t *testing.T) {
	inWorld(t, roomy, func(t *testing.T, w *world) {
		w.shake(1, a, b)
		moved := peer{2, b.port}
		w.expect(t, "", moved)
		w.shake(1, moved)
		w.expect(t, "1:[2] 2:[1]", a, b, moved)

		// From another address it is a third, until the old one has been silent for long.
		for range 25 {
			w.shake(1, a, d)
			w.expect(t, "2:[1]", a, d)
		}
		for range 6 {
			w.shake(1, a, d)
		}
		w.expect(t, "1:[4] 4:[1]", a, d, moved)
	})
}

func TestEndsAreBoundedAndExpire(t *testing.T) {
	inWorld(t, Limits{Paired: 2, Waiting: 2, PacketRate: 10, Timeout: 30 * time.Second}, func(t *testing.T, w *world) {
		for id := range byte(3) {
			w.shake(id+1, peer{0, uint16(id + 11)})
		}
		w.shake(1, b)
		w.shake(2, c)
		w.shake(3, d)
		w.expect(t, "3:[12] 4:[13]", peer{0, 11}, peer{0, 12}, peer{0, 13})
		w.shake(1, a)
		w.expect(t, "", a, b)
		if got := len(w.whoHears(slices.Repeat([]peer{c}, 11)...)[12]); got != 10 || w.drops.Count(drop.TooManyPairs) != 2 {
			t.Fatalf("%d of a burst passed, and %d flows had no room", got, w.drops.Count(drop.TooManyPairs))
		}

		for range 4 { // one side's traffic keeps a pair
			time.Sleep(29 * time.Second)
			w.expect(t, "12:[3]", c)
		}
		time.Sleep(32 * time.Second)
		for _, relay := range w.relays {
			if paired, waiting := relay.Count(); paired+waiting > 0 {
				t.Fatalf("%d and %d are left", paired, waiting)
			}
		}
	})
}

func FuzzRecordsAndDatagrams(f *testing.F) {
	f.Add(handshake(1), append([]byte{offer, 0, 0, 0, 0, 0, 0, 0, 1}, make([]byte, 30)...))
	f.Fuzz(func(t *testing.T, datagram, record []byte) {
		inWorld(t, roomy, func(t *testing.T, w *world) {
			w.shake(1, a)
			w.send(b, datagram)
			w.relays[0].FromMesh(2, record)
			time.Sleep(time.Minute)
			if paired, waiting := w.relays[0].Count(); paired+waiting > 0 {
				t.Fatalf("%d and %d are left", paired, waiting)
			}
		})
	})
}
