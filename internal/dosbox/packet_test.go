package dosbox

import (
	"bytes"
	"testing"
)

func FuzzPacket(f *testing.F) {
	f.Add(packet{kind: 4, to: address{1, everyNode, 2}, from: address{3, nobody, 4}, payload: []byte("hi")}.bytes())
	f.Fuzz(func(t *testing.T, datagram []byte) {
		p, ok := parsePacket(datagram)
		if ok != (len(datagram) >= headerSize) || ok && !bytes.Equal(p.bytes()[5:], datagram[5:]) {
			t.Fatalf("%x became %+v", datagram, p)
		}
	})
}
