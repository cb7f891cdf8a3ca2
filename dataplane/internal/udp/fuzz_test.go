package udp

import (
	"encoding/binary"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// Only the right token gets a packet to the switch, and every packet is either waiting or counted.
func FuzzPackets(f *testing.F) {
	f.Add(wire.AppendPacket(nil, 7, 0, wire.Datagram{Payload: []byte("hi")}), true)
	f.Add(wire.AppendPacket(nil, 7, 0, wire.UDPHello{}), false)
	f.Fuzz(func(t *testing.T, b []byte, sign bool) {
		e, sw := newLane(t)
		genuine := false
		if b = append([]byte(nil), b...); len(b) > 8 {
			token := e.tokens.For(binary.BigEndian.Uint32(b))
			if sign {
				binary.BigEndian.PutUint32(b[4:], token)
			}
			genuine = binary.BigEndian.Uint32(b[4:]) == token
		}
		e.receive([]arrival{{bytes: b}})
		dropped := 0
		for _, count := range e.drops.All() {
			dropped += int(count)
		}
		if !genuine && sw.lookups+sw.asked > 0 || dropped+min(int(e.held.Load()), 1) != 1 {
			t.Fatalf("%+v, with %d dropped and %d bytes held", sw, dropped, e.held.Load())
		}
	})
}
