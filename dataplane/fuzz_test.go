package dataplane

import (
	"bytes"
	"errors"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// A Hello is taken only as it was sent, and what is no Hello at all gets no Reject.
func FuzzFirstFrame(f *testing.F) {
	f.Add(wire.AppendFrame(nil, wire.Hello{Version: wire.Version, Network: "n", Ticket: "t", Player: "p"}))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	r := &relay{cfg: &Config{maxHello: 40}}
	f.Fuzz(func(t *testing.T, input []byte) {
		hello, err := r.readHello(wire.NewFrameReader(bytes.NewReader(input)))
		if _, rejected := errors.AsType[wire.Reject](err); rejected && wire.Type(input[2]) != wire.TypeHello {
			t.Fatalf("got %v", err)
		}
		hello.Extended = false // whose unknown fields are not kept
		again := wire.AppendFrame(nil, hello)[2:]
		if err == nil && (hello.Version != wire.Version || len(again) > r.cfg.maxHello || !bytes.HasPrefix(input[2:], again)) {
			t.Fatalf("got %+v", hello)
		}
	})
}
