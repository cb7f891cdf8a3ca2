package e2e

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// An end is a stream as one of its two players knows it.
type end struct {
	*testbed.Player
	id uint32
}

// offer opens a stream that has yet to be accepted.
func offer(from, to *testbed.Player, id uint32) (near, far end) {
	from.Send(wire.StreamOpen{StreamID: id, Peer: to.Address, PeerPort: 80, LocalPort: 50000})
	return end{from, id}, end{to, testbed.Expect[wire.StreamOpen](to).StreamID}
}

func establish(t *testing.T, from, to *testbed.Player, id uint32) (near, far end) {
	t.Helper()
	near, far = offer(from, to, id)
	to.Send(wire.StreamAccept{StreamID: far.id})
	expectMessage(t, from, wire.StreamAccept{StreamID: id})
	return near, far
}

func (l *lan) stream() (near, far end) {
	l.t.Helper()
	a, b := l.pair()
	return establish(l.t, a, b, 1)
}

// write sends data in the largest frames that there are.
func (e end) write(data []byte) error {
	for chunk := range slices.Chunk(data, wire.MaxFrame-5) {
		if err := e.TrySend(wire.StreamData{StreamID: e.id, Data: chunk}); err != nil {
			return err
		}
	}
	return nil
}

// finish is write and then StreamClose.
func (e end) finish(data []byte) error {
	if err := e.write(data); err != nil {
		return err
	}
	return e.TrySend(wire.StreamClose{StreamID: e.id})
}

func (e end) reset() { e.Send(wire.StreamReject{StreamID: e.id, Reason: wire.StreamRefused}) }

// drain returns a stream's bytes, and whether a StreamClose and not a StreamReject ended them.
func (e end) drain() (data []byte, finished bool) {
	for {
		switch m := e.ExpectMatch("more of a stream", e.owns).(type) {
		case wire.StreamData:
			data = append(data, m.Data...)
		case wire.StreamClose:
			return data, true
		default:
			return data, false
		}
	}
}

func (e end) owns(m wire.Message) bool {
	switch m := m.(type) {
	case wire.StreamData:
		return m.StreamID == e.id
	case wire.StreamClose:
		return m.StreamID == e.id
	case wire.StreamReject:
		return m.StreamID == e.id
	}
	return false
}

func (e end) expectFinished(t *testing.T, want []byte) { t.Helper(); e.expect(t, want, true) }
func (e end) expectReset(t *testing.T, want []byte)    { t.Helper(); e.expect(t, want, false) }

func (e end) expect(t *testing.T, want []byte, wantFinished bool) {
	t.Helper()
	if got, finished := e.drain(); !bytes.Equal(got, want) || finished != wantFinished {
		t.Fatalf("got %d bytes (equal: %t, finished: %t), want %d (finished: %t)",
			len(got), bytes.Equal(got, want), finished, len(want), wantFinished)
	}
}

func expectRefusal(t *testing.T, from *testbed.Player, to wire.Addr, id uint32, reason wire.StreamReason) {
	t.Helper()
	from.Send(wire.StreamOpen{StreamID: id, Peer: to, PeerPort: 80, LocalPort: 50000})
	expectMessage(t, from, wire.StreamReject{StreamID: id, Reason: reason})
}

func TestStreams(t *testing.T) {
	onEveryLayout(t, settings{},
		aStreamIsOpenedAsTheReaderSeesIt,
		eachDirectionClosesByItself,
		dataAndCloseMayPrecedeAccept,
		streamsWithOneIDStayApart,
		aRefusalGivesItsReason,
		anIDIsFreeOnceBothSidesHaveClosed,
		aMemberHasAtMost256Streams,
		aResetFollowsTheDataInEitherDirection,
		aFinishedStreamOutlivesItsSender,
		aCutStreamEndsInAReset,
		anOfferToAMemberWhoLeavesIsRefused,
		aNewcomersFirstStreamArrives,
	)
}

func aStreamIsOpenedAsTheReaderSeesIt(t *testing.T, lan *lan) {
	a, b := lan.pair()
	const id = wire.FirstDeliveredStream - 1
	a.Send(wire.StreamOpen{StreamID: id, Peer: b.Address, PeerPort: 6112, LocalPort: 49999})
	open := testbed.Expect[wire.StreamOpen](b)
	if open.StreamID < wire.FirstDeliveredStream {
		t.Fatalf("the relay took id %#x from the client's half", open.StreamID)
	}
	same(t, open, wire.StreamOpen{StreamID: open.StreamID, Peer: a.Address, PeerPort: 49999, LocalPort: 6112})
	testbed.ExpectNone[wire.StreamAccept](a)
	b.Send(wire.StreamAccept{StreamID: open.StreamID})
	expectMessage(t, a, wire.StreamAccept{StreamID: id})
}

func eachDirectionClosesByItself(t *testing.T, lan *lan) {
	a, b := lan.pair()
	opener, acceptor := establish(t, a, b, 0)
	lateOpener, earlyAcceptor := establish(t, a, b, 1)
	for first, second := range map[end]end{opener: acceptor, earlyAcceptor: lateOpener} {
		question, answer := noise(100), noise(200_000)
		noError(t, first.finish(question))
		second.expectFinished(t, question)
		noError(t, second.finish(answer))
		first.expectFinished(t, answer)
	}
	testbed.ExpectNone[wire.StreamReject](a, b)
}

func dataAndCloseMayPrecedeAccept(t *testing.T, lan *lan) {
	a, b := lan.pair()
	early := noise(100)
	a.Send(wire.StreamOpen{StreamID: 1, Peer: b.Address}, wire.StreamData{StreamID: 1, Data: early}, wire.StreamClose{StreamID: 1})
	far := end{b, testbed.Expect[wire.StreamOpen](b).StreamID}
	b.Send(wire.StreamAccept{StreamID: far.id})
	far.expectFinished(t, early)
	expectMessage(t, a, wire.StreamAccept{StreamID: 1})
}

func streamsWithOneIDStayApart(t *testing.T, lan *lan) {
	members := lan.members(3)
	sent := map[end][]byte{}
	for _, route := range [][2]int{{0, 1}, {2, 1}, {1, 0}} {
		near, far := establish(t, members[route[0]], members[route[1]], 7)
		sent[far], sent[near] = noise(1000), noise(1000)
		noError(t, near.finish(sent[far]))
		noError(t, far.finish(sent[near]))
	}
	same(t, len(sent), 6)
	for reader, data := range sent {
		reader.expectFinished(t, data)
	}
}

func aRefusalGivesItsReason(t *testing.T, lan *lan) {
	a, b := lan.pair()
	for _, nobody := range []wire.Addr{virtual("10.13.37.200"), a.Address, wire.Broadcast} {
		expectRefusal(t, a, nobody, 1, wire.StreamNoSuchPeer)
	}
	for _, reason := range []wire.StreamReason{wire.StreamRefused, wire.StreamLimit} {
		_, far := offer(a, b, 1)
		b.Send(wire.StreamReject{StreamID: far.id, Reason: reason})
		expectMessage(t, a, wire.StreamReject{StreamID: 1, Reason: reason})
	}
	expectRefusal(t, a, b.Address, wire.FirstDeliveredStream+100, wire.StreamRefused)
}

func anIDIsFreeOnceBothSidesHaveClosed(t *testing.T, lan *lan) {
	a, b := lan.pair()
	var unread []end
	for range 3 {
		near, far := establish(t, a, b, 1)
		noError(t, far.finish(nil))
		near.expectFinished(t, nil)
		noError(t, near.finish([]byte("last")))
		unread = append(unread, far) // the id is free without waiting for the reader
	}
	for _, far := range unread {
		far.expectFinished(t, []byte("last"))
	}
	near, _ := establish(t, a, b, 1)
	noError(t, near.finish(nil))
	expectRefusal(t, a, b.Address, 1, wire.StreamRefused)
}

func aMemberHasAtMost256Streams(t *testing.T, lan *lan) {
	members := lan.members(3)
	a, b, c := members[0], members[1], members[2]
	var near, far end
	for id := range uint32(256) {
		near, far = offer(a, b, id)
	}
	expectRefusal(t, a, c.Address, 256, wire.StreamLimit)
	expectRefusal(t, c, b.Address, 0, wire.StreamLimit)
	expectRefusal(t, b, c.Address, 0, wire.StreamLimit)
	far.reset()
	near.expectReset(t, nil)
	establish(t, a, b, 256)
}

func aResetFollowsTheDataInEitherDirection(t *testing.T, lan *lan) {
	a, b := lan.pair()
	opener, acceptor := establish(t, a, b, 1)
	otherOpener, otherAcceptor := establish(t, a, b, 2)
	for writer, reader := range map[end]end{opener: acceptor, otherAcceptor: otherOpener} {
		data := noise(500_000)
		noError(t, writer.write(data))
		writer.reset()
		reader.expectReset(t, data)
	}
}

func aFinishedStreamOutlivesItsSender(t *testing.T, lan *lan) {
	near, far := lan.stream()
	data := noise(8 << 20)
	far.Pause()
	noError(t, near.finish(data))
	near.Send(wire.Leave{})
	near.ExpectClosed()
	far.Resume()
	far.expectFinished(t, data)

	expectMessage(t, far.Player, wire.PeerLeft{ClientID: near.ClientID})
	testbed.ExpectNone[wire.StreamReject](far.Player)
	noError(t, far.write([]byte("anyone there?")))
	far.expectReset(t, nil)
}

func aCutStreamEndsInAReset(t *testing.T, lan *lan) {
	for _, goAway := range []func(*testbed.Player){
		(*testbed.Player).Close,
		func(p *testbed.Player) { p.Send(wire.Leave{}) },
	} {
		lan.name += "+"
		near, far := lan.stream()
		data := noise(300_000)
		noError(t, near.write(data))
		near.Sync()
		goAway(near.Player)
		far.expectReset(t, data)
	}
}

func anOfferToAMemberWhoLeavesIsRefused(t *testing.T, lan *lan) {
	a, b := lan.pair()
	near, _ := offer(a, b, 1)
	depart(t, b, a)
	near.expectReset(t, nil)
	expectRefusal(t, a, b.Address, 2, wire.StreamNoSuchPeer)
}

func aNewcomersFirstStreamArrives(t *testing.T, lan *lan) {
	host := lan.join("host")
	for range 10 {
		guest := lan.connect()
		guest.Send(lan.hello("guest"), wire.StreamOpen{StreamID: 1, Peer: host.Address})
		open := testbed.Expect[wire.StreamOpen](host)
		host.Send(wire.StreamAccept{StreamID: open.StreamID}, wire.StreamOpen{StreamID: uint32(open.Peer), Peer: open.Peer})
		noError(t, guest.Answer())
		expectMessage(t, guest, wire.StreamAccept{StreamID: 1})
		same(t, testbed.Expect[wire.StreamOpen](guest).Peer, host.Address)
	}
}

func TestBulkStreams(t *testing.T) {
	onEveryLayout(t, settings{},
		aSlowReaderSlowsItsSenderAndLosesNothing,
		datagramsAndControlFramesOvertakeStreamData,
	)
}

func aSlowReaderSlowsItsSenderAndLosesNothing(t *testing.T, lan *lan) {
	near, far := lan.stream()
	data := noise(64 << 20) // more than the relay's 16 MiB and all the kernel's buffers
	far.Pause()
	sent := inBackground(t, func() error { return near.finish(data) })
	select {
	case err := <-sent:
		t.Fatalf("the sender was not held up: %v", err)
	case <-time.After(2 * time.Second):
	}
	far.Resume()
	far.expectFinished(t, data)
	noError(t, <-sent)
}

func datagramsAndControlFramesOvertakeStreamData(t *testing.T, lan *lan) {
	near, far := lan.stream()
	data := noise(14 << 20) // the relay takes it all, and the kernel only part
	far.Pause()
	noError(t, near.finish(data))
	near.Send(datagramTo(far.Address))
	near.Sync()
	far.Send(wire.Ping{})
	far.Resume()
	for _, urgent := range []func(wire.Message) bool{isOneOf[wire.Datagram, wire.StreamClose], isOneOf[wire.Pong, wire.StreamClose]} {
		if m := far.ExpectMatch("an urgent frame", urgent); far.owns(m) {
			t.Fatal("an urgent frame waited behind the whole stream")
		}
	}
	far.expectFinished(t, data)
}
