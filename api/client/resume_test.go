package client

import (
	"context"
	"io"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/stream"
)

// extended is joined, with a relay that has the extensions.
func extended(t *testing.T, welcome wire.Welcome, test func(s *script)) {
	scripted(t, func(s *script) {
		s.second = wire.Extensions{MaxStreams: 2, Secret: "again"}
		wait := s.start(s.t.Context(), s.connector(Config{Server: "192.0.2.1"}))
		s.admit(welcome)
		s.must(wait())
		test(s)
	})
}

var (
	theirs   = wire.StreamName{PeerID: 2, Peer: other, PeerPort: 50000, LocalPort: 80, StreamID: delivered + 1}
	opening  = wire.Segment{StreamName: theirs, State: wire.EndOpened, Limit: 100}
	accepted = wire.EndOpened | wire.EndAccepted
)

func (s *script) nextSegment() wire.Segment { return s.nextOfNote().(wire.Segment) }

// tunnel accepts a stream, on which nothing is left to say.
func (s *script) tunnel() *Conn {
	listener, err := s.client.Listen(80)
	s.must(err)
	s.send(wire.PeerJoined{ClientID: 2, Address: other}, opening)
	s.equal(s.nextSegment().State, accepted)
	s.send(wire.Segment{StreamName: theirs, State: wire.EndOpened, Seen: accepted})
	conn, err := listener.Accept()
	s.must(err)
	return conn.(*Conn)
}

func (s *script) expectNoDial(d time.Duration) {
	s.t.Helper()
	select {
	case <-s.dialled:
		s.t.Fatal("the client dialled")
	case <-time.After(d):
	}
}

func TestAResumeKeepsStreamsAndPeersAndSendsAgainWhatWasLost(t *testing.T) {
	extended(t, overTCP, func(s *script) {
		conn := s.tunnel()
		s.send(wire.PeerJoined{ClientID: 3, Address: other + 1})
		s.write(conn, "lost")
		s.nextSegment()
		s.hangUp()
		s.equal(len(s.client.Peers()), 2)
		s.equal(s.admit(overTCP).Secret, "again")
		rouse := s.nextSegment()
		s.equal([]any{rouse.Ask, rouse.Gap, rouse.Offset}, []any{true, true, uint64(4)})
		s.send(wire.Roster{ClientIDs: []uint32{2}}, wire.Segment{StreamName: theirs, State: wire.EndOpened, Seen: accepted, Gap: true})
		s.equal(string(s.nextSegment().Data), "lost")
		s.equal(s.client.Peers(), []Peer{{ID: 2, Address: other.IP()}})
	})
}

func TestStreamsAreResetWhenItIsTooLateToResume(t *testing.T) {
	for name, late := range map[string]func(*script){
		"a new id": func(s *script) { s.admit(wire.Welcome{ClientID: 9, Address: self, Netmask: overTCP.Netmask}) },
		"no relay": func(*script) { time.Sleep(stream.Patience + time.Second) },
		"a plain one": func(s *script) {
			s.second = wire.Pong{}
			s.admit(overTCP)
		},
	} {
		t.Run(name, func(t *testing.T) {
			extended(t, overTCP, func(s *script) {
				conn := s.tunnel()
				s.hangUp()
				late(s)
				s.readToEnd(conn, "", syscall.ECONNRESET)
				s.equal(len(s.client.Peers()), 0)
			})
		})
	}
}

func TestASilentRelayIsSuspectedWithinThreeSecondsAndKeptIfItSpeaksAgain(t *testing.T) {
	extended(t, overTCP, func(s *script) {
		old, start := s.relayEnd, time.Now()
		s.accept()
		s.equal(time.Since(start), suspicionTimeout)
		refusing := s.relayEnd
		s.relayEnd = old
		s.send(wire.Heartbeat{})
		refusing.conn.Close()
		s.expectNoDial(2 * time.Second)
		s.equal(s.client.State().Status, Connected)
	})
}

func TestAMoveKeepsTheOldConnectionForItsDatagramsAlone(t *testing.T) {
	extended(t, overTCP, func(s *script) {
		socket, old := s.listenUDP(1), s.relayEnd
		s.send(wire.Move{})
		s.admit(overTCP)
		s.relayEnd = old
		s.send(datagram("late"), wire.Reject{})
		s.readFrom(socket, "late", udpAt(other, 2))
		start := time.Now()
		_, _, err := s.frames.Next(wire.MaxFrame)
		s.failsWith(err, io.EOF)
		s.equal([]any{time.Since(start), s.client.State().Status}, []any{retirement, Connected})
	})
}

func TestNeitherAStrangerNorALateCopyGetsAStream(t *testing.T) {
	extended(t, overTCP, func(s *script) {
		conn := s.tunnel()
		s.must(conn.Close())
		s.send(wire.Segment{StreamName: theirs, State: wire.EndOpened, Seen: s.nextSegment().State})
		s.send(opening)
		s.equal(s.nextSegment().State, wire.EndGone)

		dialled := s.background(func() error { _, err := s.client.Dial(s.t.Context(), at(other, 80)); return err })
		ours := s.nextSegment().StreamName
		stranger := ours
		stranger.PeerID, stranger.Peer = 3, other+1
		s.send(wire.Segment{StreamName: stranger, State: accepted, Seen: wire.EndOpened}, wire.Segment{StreamName: ours}.Refusal(wire.StreamRefused))
		s.failsWith(dialled(), syscall.ECONNREFUSED)
	})
}

func TestTheRelaysLimitOnStreamsHoldsBothWays(t *testing.T) {
	extended(t, overTCP, func(s *script) {
		s.tunnel()
		next := opening
		for _, want := range []wire.EndState{accepted, wire.EndOpened | wire.EndReset} {
			next.StreamID++
			s.send(next)
			s.equal(s.nextSegment().State, want)
		}
		_, err := s.client.Dial(s.t.Context(), at(other, 80))
		s.failsWith(err, syscall.ECONNREFUSED)
	})
}

func TestCloseWaitsForThePeerAcrossAResumeAndSaysGoodbyeEitherWay(t *testing.T) {
	for _, want := range []error{nil, context.DeadlineExceeded} {
		extended(t, overTCP, func(s *script) {
			conn := s.tunnel()
			s.write(conn, "last")
			s.must(conn.Close())
			ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
			defer cancel()
			closed := s.background(func() error { return s.client.Shutdown(ctx) })
			synctest.Wait()
			s.hangUp()
			s.admit(overTCP)
			if last := s.nextSegment(); want == nil {
				s.send(wire.Segment{StreamName: theirs, State: wire.EndOpened, Seen: last.State, Ack: 4})
			}
			for left := false; !left; {
				_, left = s.next().(wire.Leave)
			}
			s.hangUp()
			s.failsWith(closed(), want)
		})
	}
}

func TestARelayThatDoesNotAnswerHoldsAResumeUpOnlyBriefly(t *testing.T) {
	extended(t, overTCP, func(s *script) {
		s.hangUp()
		s.accept()
		start := time.Now()
		s.admit(overTCP)
		if took := time.Since(start); took > urgentWelcomeTimeout+resumeBackoff {
			t.Fatalf("the next attempt came after %v", took)
		}
	})
}
