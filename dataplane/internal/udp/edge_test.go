package udp

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
)

type switchLog struct {
	knows          bool
	lookups, asked int
	got            []string
}

func (s *switchLog) Locate(uint32) { s.asked++ }

func (s *switchLog) Expects(uint32) (known, sealed bool) { return s.knows, s.knows }

func (s *switchLog) FromUDP(_ lan.Route, d *wire.Datagram, _ time.Time, _ lan.Output) lan.Reception {
	if s.lookups++; !s.knows {
		return lan.Unknown
	}
	s.got = append(s.got, string(d.Payload))
	return lan.Welcome
}

func newLane(t *testing.T) (*lane, *switchLog) {
	tokens, err := NewTokens(make([]byte, 32))
	if err != nil {
		t.Fatal(err)
	}
	sw := new(switchLog)
	return NewEdge(&Port{sockets: []*socket{{}}}, tokens, sw, new(drop.Counters)).lanes[0], sw
}

func (l *lane) arrive(token uint32, text string) {
	l.receive([]arrival{{bytes: wire.AppendPacket(nil, 7, token, wire.Datagram{Payload: []byte(text)})}})
}

// Relays of different releases must agree. This is AES-256's published value for a zero key and block.
func TestTokensNeverChange(t *testing.T) {
	if e, _ := newLane(t); e.tokens.For(0) != 0xDC95C078 {
		t.Fatalf("got %#x", e.tokens.For(0))
	}
}

func TestJunkCostsNoLookUp(t *testing.T) {
	e, sw := newLane(t)
	e.arrive(e.tokens.For(7)^1, "forged")
	e.receive([]arrival{{bytes: []byte("short")}})
	if sw.lookups+sw.asked != 0 || e.drops.Count(drop.BadToken) != 1 || e.drops.Count(drop.Malformed) != 1 {
		t.Fatalf("%+v", sw)
	}
}

func TestPacketsWaitInOrderWhileTheirClientIsLocated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, sw := newLane(t)
		e.arrive(e.tokens.For(7), "a")
		e.arrive(e.tokens.For(7), "b")
		sw.knows = true
		e.arrive(e.tokens.For(7), "c")
		e.Located(7)
		if !slices.Equal(sw.got, []string{"a", "b", "c"}) || sw.asked != 1 || e.held.Load() != 0 {
			t.Fatalf("%+v, holding %d bytes", sw, e.held.Load())
		}
	})
}

func TestARefusalIsRememberedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, sw := newLane(t)
		var asked []int
		for _, wait := range []time.Duration{0, 2 * locateWait, refusalMemory} {
			time.Sleep(wait)
			e.expire(time.Now())
			e.arrive(e.tokens.For(7), "a")
			asked = append(asked, sw.asked)
		}
		if !slices.Equal(asked, []int{1, 1, 2}) || e.drops.Count(drop.UnknownClient) != 2 {
			t.Fatalf("asked %v, and counted %d", asked, e.drops.Count(drop.UnknownClient))
		}
	})
}
