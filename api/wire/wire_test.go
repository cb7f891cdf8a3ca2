package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

// golden has every message as a frame. The bytes are worked out from docs/protocol.md, not by this package.
var golden = []struct {
	message Message
	frame   string
	payload int // trailing bytes that may be missing without the message being cut off
}{
	{Hello{1, "lan", "t", "Zoë", 0x0A0D2505, false, "", nil}, "0014 01 01 0003 6c616e 0001 74 0004 5a6fc3ab 0a0d2505", 0},
	{Hello{1, "", "", "", 0, true, "s", nil}, "0016 01 01 0000 0000 0000 00000000 80 00000000 0000 0001 73", 10},
	{Welcome{7, 0xDEADBEEF, 0x0A0D2505, 0xFFFFFF00, 41300, 1}, "0017 02 00000007 deadbeef 0a0d2505 ffffff00 a154 00000001", 0},
	{Reject{RejectNetworkFull, "full"}, "0008 03 03 0004 66756c6c", 0},
	{PeerJoined{9, 0x0A0D2507, "Al"}, "000d 04 00000009 0a0d2507 0002 416c", 0},
	{PeerLeft{9}, "0005 05 00000009", 0},
	{Ping{0x01020304}, "0005 06 01020304", 0},
	{Pong{0x01020304}, "0005 07 01020304", 0},
	{Datagram{ProtoIPX, Broadcast, 27960, 5000, 4, []byte("hi")}, "000d 10 01 ffffffff 6d38 1388 04 6869", 2},
	{StreamOpen{FirstDeliveredStream, 0x0A0D2507, 80, 50000}, "000d 20 80000000 0a0d2507 0050 c350", 0},
	{StreamAccept{3}, "0005 21 00000003", 0},
	{StreamReject{3, StreamRefused}, "0006 22 00000003 02", 0},
	{StreamData{3, []byte("abc")}, "0008 23 00000003 616263", 3},
	{StreamClose{3}, "0005 24 00000003", 0},
	{Leave{}, "0001 30", 0},
	{UDPHello{}, "0001 41", 0},
	{UDPHelloAck{}, "0001 42", 0},
	{Hello{1, "", "", "", 0, true, "", []PublicPort{{80, 0, false, true}}}, "001b 01 01 0000 0000 0000 00000000 80 00000000 0000 0000 01 0050 0000 02", 15},
	{Extensions{1, "", "", []PublicPort{{80, 81, true, true}}}, "000f a0 00000001 0000 0000 01 0050 0051 03", 6},
	{Extensions{256, "s", "k", nil}, "000b a0 00000100 0001 73 0001 6b", 0},
	{Roster{[]uint32{7, 9}}, "0009 a1 00000007 00000009", 8},
	{Heartbeat{}, "0001 a2", 0},
	{Move{}, "0001 a3", 0},
	{
		Segment{StreamName{9, 0x0A0D2507, 80, 50000, 3}, EndOpened | EndReset, EndAccepted, StreamLimit, false, true, false, 4, 5, 6, 2, []byte("hi")},
		"0037 a4 00000009 0a0d2507 0050 c350 00000003 09 02 03 02 0000000000000004 0000000000000005 0000000000000006 0000000000000002 6869", 2,
	},
	{Fragment{7, 1, 2, []byte("hi")}, "0009 b0 00000007 01 02 6869", 2},
	{UDPDecline{}, "0001 b1", 0},
	{Sealed{7, 1, []byte("hi")}, "0013 b2 0000000000000007 0000000000000001 6869", 2},
	{PathOffer{7}, "0009 b3 0000000000000007", 0},
	{Unknown{0x7E, []byte{1}}, "0002 7e 01", 1},
}

func unhex(t testing.TB, s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestEveryMessageHasItsGoldenBytes(t *testing.T) {
	for _, g := range golden {
		t.Run(reflect.TypeOf(g.message).Name(), func(t *testing.T) {
			frame := unhex(t, g.frame)
			if got := AppendFrame([]byte("x"), g.message); !bytes.Equal(got[1:], frame) {
				t.Errorf("frame is %x, want %x", got[1:], frame)
			}
			packet := append(unhex(t, "00000007 deadbeef"), frame[2:]...)
			if got := AppendPacket(nil, 7, 0xDEADBEEF, g.message); !bytes.Equal(got, packet) {
				t.Errorf("packet is %x, want %x", got, packet)
			}
			kind, body := Type(frame[2]), frame[3:]
			if got, err := ParsePacket(packet); err != nil || !reflect.DeepEqual(got, Packet{7, 0xDEADBEEF, kind, body}) {
				t.Errorf("ParsePacket gave %+v, %v", got, err)
			}
			if got, err := Parse(kind, body); err != nil || !reflect.DeepEqual(got, g.message) {
				t.Errorf("Parse gave %+v, %v", got, err)
			}
			for size := range len(body) - g.payload {
				if _, err := Parse(kind, body[:size]); !errors.Is(err, ErrTruncated) {
					t.Errorf("the first %d bytes gave %v", size, err)
				}
			}
		})
	}
}

func TestHelloToleratesTheFieldsOfNewerClients(t *testing.T) {
	for _, more := range []string{"01 c0a80105 c350", "01 c0a80105 c350 0000", "ff c0a80105 c350", "80 00000000 0000 0009 73"} {
		got, err := Parse(TypeHello, unhex(t, "01 0000 0000 0000 0a0d2505"+more))
		if want := (Hello{Version: 1, Address: 0x0A0D2505}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", more, got, err)
		}
	}
}

func TestAFingerprintIsReadAsPeopleCopyIt(t *testing.T) {
	const empty = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	for _, text := range []string{empty, " " + strings.ToUpper(empty) + "\r\n"} {
		if got, err := ParseFingerprint(text); err != nil || got != FingerprintOf(nil) || got.String() != empty {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", empty[7:], empty[:70], empty + "00", empty[:70] + "x"} {
		if _, err := ParseFingerprint(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestOversizeFramePanicsRatherThanWraps(t *testing.T) {
	AppendFrame(nil, StreamData{Data: make([]byte, MaxFrame-5)})
	defer func() {
		if recover() == nil {
			t.Error("a frame of 65,536 bytes was encoded")
		}
	}()
	AppendFrame(nil, StreamData{Data: make([]byte, MaxFrame-4)})
}

func TestFramesOfAnySizeMayArriveAByteAtATime(t *testing.T) {
	sizes := []int{0, smallFrames - 2, smallFrames - 1, smallFrames, MaxFrame - 1, 1}
	var input []byte
	for i, size := range sizes {
		input = AppendFrame(input, Unknown{0x7E, bytes.Repeat([]byte{byte(i)}, size)})
	}
	frames := NewFrameReader(iotest.OneByteReader(bytes.NewReader(input)))
	for i, size := range sizes {
		kind, body, err := frames.Next(MaxFrame)
		if err != nil || kind != 0x7E || !bytes.Equal(body, bytes.Repeat([]byte{byte(i)}, size)) {
			t.Fatalf("frame %d: type %#x, %d bytes, %v", i, kind, len(body), err)
		}
	}
	if _, _, err := frames.Next(MaxFrame); !errors.Is(err, io.EOF) {
		t.Fatalf("at the end: %v", err)
	}
}

func TestBadFramesNameTheirFault(t *testing.T) {
	for input, want := range map[string]error{
		"0000":    ErrEmptyFrame,
		"2001 01": ErrFrameTooLarge,
		"00":      io.ErrUnexpectedEOF,
		"0002 01": io.ErrUnexpectedEOF,
		"2000":    io.ErrUnexpectedEOF,
	} {
		if _, _, err := NewFrameReader(bytes.NewReader(unhex(t, input))).Next(0x2000); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", input, err, want)
		}
	}
}

func TestAddressesConvert(t *testing.T) {
	for text, want := range map[string]Addr{"10.13.37.5": 0x0A0D2505, "::ffff:10.13.37.5": 0x0A0D2505, "::1": 0} {
		if got := AddrFrom(netip.MustParseAddr(text)); got != want {
			t.Errorf("%s is %#x, want %#x", text, uint32(got), uint32(want))
		}
	}
	if got := Addr(0x0A0D2505).String(); got != "10.13.37.5" {
		t.Errorf("got %s", got)
	}
}

func FuzzParse(f *testing.F) {
	for _, g := range golden {
		frame := unhex(f, g.frame)
		f.Add(frame[2], frame[3:])
	}
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		m, err := Parse(Type(kind), body)
		if Type(kind) == TypeDatagram {
			if d, derr := ParseDatagram(body); (derr == nil) != (err == nil) || err == nil && !reflect.DeepEqual(d, m) {
				t.Fatalf("ParseDatagram gave %+v, %v; Parse gave %+v, %v", d, derr, m, err)
			}
		}
		if err != nil {
			return
		}
		encoded := m.appendTo(nil)
		if again, err := Parse(Type(kind), encoded[1:]); err != nil || !reflect.DeepEqual(again, m) || len(encoded) > 1+len(body) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func FuzzParsePacket(f *testing.F) {
	f.Add(AppendPacket(nil, 1, 2, UDPHello{}))
	f.Fuzz(func(t *testing.T, b []byte) {
		p, err := ParsePacket(b)
		if (err != nil) != (len(b) < 9) {
			t.Fatalf("%d bytes gave %v", len(b), err)
		}
		if err == nil && !bytes.Equal(AppendPacket(nil, p.ClientID, p.Token, Unknown{p.Type, p.Body}), b) {
			t.Fatalf("%+v does not encode to the bytes that it came from", p)
		}
	})
}

func FuzzFrameReader(f *testing.F) {
	f.Add(AppendFrame(AppendFrame(nil, Ping{1}), StreamData{1, make([]byte, smallFrames)}))
	f.Fuzz(func(t *testing.T, input []byte) {
		frames := NewFrameReader(bytes.NewReader(input))
		var again []byte
		for {
			kind, body, err := frames.Next(MaxFrame)
			if err != nil {
				if !bytes.HasPrefix(input, again) || errors.Is(err, io.EOF) != (len(again) == len(input)) {
					t.Fatalf("read %d of %d bytes, then %v", len(again), len(input), err)
				}
				return
			}
			again = AppendFrame(again, Unknown{kind, body})
		}
	})
}

func TestAnUnfinishedFrameHoldsNoMoreMemoryThanItsLimit(t *testing.T) {
	const limit, readers = 4096, 100
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range readers {
		if _, _, err := NewFrameReader(bytes.NewReader([]byte{limit >> 8, 0})).Next(limit); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / readers; each > 2*limit {
		t.Errorf("each reader took %d bytes", each)
	}
}
