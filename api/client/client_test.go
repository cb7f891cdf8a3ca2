package client

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

func TestABadConfigIsNamedWithoutItsTicket(t *testing.T) {
	for want, config := range map[string]Config{
		`server ""`:         {},
		`server ":1"`:       {Server: ":1"},
		`server "a:70000"`:  {Server: "a:70000"},
		"IPv4 only":         {Server: "192.0.2.1", Address: netip.IPv6Loopback()},
		"fingerprint: want": {Server: "192.0.2.1", Fingerprint: "open-sesame"},
		"a Hello holds":     {Server: "192.0.2.1", Network: strings.Repeat("n", 1<<16)},
	} {
		config.Ticket = "open-sesame"
		_, err := newConnector(config)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), config.Ticket) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestJoinSendsTheConfigAndReportsTheWelcome(t *testing.T) {
	scripted(t, func(s *script) {
		wait := s.start(s.t.Context(), s.connector(Config{
			Server: "192.0.2.1", Network: "friday", Ticket: "t", Player: "Ada", Address: other.IP(),
		}))
		s.equal(s.admit(overTCP), wire.Hello{Version: 1, Network: "friday", Ticket: "t", Player: "Ada", Address: other, Extended: true})
		s.must(wait())
		time.Sleep(40 * time.Millisecond)
		s.send(wire.Pong{Nonce: 1})
		s.equal(s.client.State(), State{
			Status: Connected, ID: 1, Address: self.IP(), Subnet: netip.MustParsePrefix("10.13.37.0/24"), IPXNetwork: 9,
			Relay: netip.MustParseAddrPort("192.0.2.1:41300"), Path: PathTCP, RoundTrip: 40 * time.Millisecond,
		})
	})
}

func TestJoinGivesUpWithItsContextAndSaysWhatWentWrong(t *testing.T) {
	scripted(t, func(s *script) {
		ctx, cancel := context.WithCancel(s.t.Context())
		wait := s.start(ctx, s.connector(Config{Server: "192.0.2.1"}))
		s.accept()
		s.hangUp()
		s.accept()
		cancel()
		err := wait()
		s.failsWith(err, context.Canceled)
		s.failsWith(err, io.EOF)
	})
}

func TestEveryAddressIsTriedAndTheLostOneLast(t *testing.T) {
	scripted(t, func(s *script) {
		c := s.connector(Config{Server: "relay.example:7"})
		ips := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::2"), netip.MustParseAddr("192.0.2.3")}
		c.lookup = func(context.Context, string, string) ([]netip.Addr, error) { return ips, nil }
		wait := s.start(s.t.Context(), c)
		s.accept()
		s.hangUp()
		s.accept() // and never answered
		s.equal(s.address, "[2001:db8::2]:7")
		s.admit(overTCP)
		s.must(wait())
		s.equal(s.address, "192.0.2.3:7")

		ips = []netip.Addr{ips[2], netip.MustParseAddr("192.0.2.4")}
		s.hangUp()
		s.admit(overTCP)
		s.equal(s.address, "192.0.2.4:7")
	})
}

func TestReconnectingStartsAtOnceAndBacksOff(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		s.idle(time.Minute)
		for _, longest := range []time.Duration{0, 200, 400, 800, 1600, 3200, 5000, 5000} {
			longest *= time.Millisecond
			s.hangUp()
			lost := time.Now()
			s.equal(s.accept().Address, self)
			if wait := time.Since(lost); wait < longest/2 || wait > longest {
				s.t.Fatalf("waited %v, want %v to %v", wait, longest/2, longest)
			}
		}
	})
}

func TestARelayThatDropsUsOnSightIsNotHammered(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		start := time.Now()
		for range 10 {
			s.hangUp()
			s.admit(overTCP)
		}
		if took := time.Since(start); took < 10*time.Second {
			s.t.Fatalf("ten connections in %v", took)
		}
	})
}

func TestASilentRelayIsGivenUp(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		time.Sleep(silenceTimeout - time.Second)
		s.equal(s.client.State().Status, Connected)
		time.Sleep(2 * time.Second)
		s.equal(s.client.State().Status, Reconnecting)
		s.failsWith(s.client.State().Err, os.ErrDeadlineExceeded)
	})
}

func TestUnknownFramesAreIgnoredAndACutOffOneEndsTheConnection(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		s.send(wire.Unknown{Type: 0xFE, Body: []byte("later")}, wire.StreamData{StreamID: 5, Data: []byte("stray")})
		s.expectNothing()
		s.send(wire.Unknown{Type: wire.TypePeerJoined, Body: []byte{1}})
		s.failsWith(s.client.State().Err, wire.ErrTruncated)
	})
}

func TestARelayThatNeverReadsCannotFillMemoryWithAnswers(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		var pings []byte
		for len(pings) < 2*maxControlBytes {
			pings = wire.AppendFrame(pings, wire.Ping{})
		}
		_, err := s.conn.Write(pings)
		s.failsWith(err, io.ErrClosedPipe)
	})
}

func TestSocketsAndListenersOutliveAConnectionAndStreamsDoNot(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		socket := s.listenUDP(1)
		listener, conn := s.incoming()
		s.hangUp()
		s.readToEnd(conn, "", syscall.ECONNRESET)
		s.writeTo(socket, "lost", udpAt(other, 2))
		s.equal(s.client.Drops(), Drops{Offline: 1})

		moved := overTCP
		moved.Address++
		s.admit(moved)
		s.send(datagram("again"), wire.StreamOpen{StreamID: delivered, Peer: other, LocalPort: 80})
		s.readFrom(socket, "again", udpAt(other, 2))
		s.equal(socket.LocalAddr(), udpAt(moved.Address, 1))
		_, err := listener.Accept()
		s.must(err)
		s.expect(wire.StreamAccept{StreamID: delivered})
	})
}

func TestARejectIsFinal(t *testing.T) {
	reject := wire.Reject{Code: wire.RejectNetworkFull, Message: "full"}
	t.Run("at Join", func(t *testing.T) {
		scripted(t, func(s *script) {
			wait := s.start(s.t.Context(), s.connector(Config{Server: "192.0.2.1"}))
			s.accept()
			s.send(reject)
			s.equal(wait(), reject)
		})
	})
	for name, lead := range map[string]func(*script){
		"while connected": func(*script) {},
		"at a reconnect":  func(s *script) { s.hangUp(); s.accept() },
	} {
		t.Run(name, func(t *testing.T) {
			joined(t, overTCP, func(s *script) {
				socket := s.listenUDP(1)
				read := s.background(func() error { _, _, err := socket.ReadFrom(nil); return err })
				lead(s)
				s.send(reject)
				s.failsWith(read(), reject)
				s.equal(s.client.State().Status, Closed)
				s.equal(s.client.State().Err, reject)
				_, err := s.client.Dial(s.t.Context(), at(other, 80))
				s.failsWith(err, reject)
				select {
				case <-s.dialled:
					s.t.Fatal("the client tried again")
				case <-time.After(time.Hour):
				}
			})
		})
	}
}

func TestCloseSendsWhatWasWrittenAndThenLeaves(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		listener, finished := s.incoming()
		cut := s.outgoing(1)
		s.write(finished, "whole")
		s.must(finished.Close())
		s.write(cut, "part")
		closed := s.background(s.client.Close)
		synctest.Wait()
		s.must(cut.Close()) // too late to vouch for it
		s.expect(
			wire.StreamData{StreamID: delivered, Data: []byte("whole")}, wire.StreamClose{StreamID: delivered},
			wire.StreamData{StreamID: 1, Data: []byte("part")}, wire.Leave{},
		)
		s.hangUp()
		s.must(closed())

		_, err := listener.Accept()
		s.failsWith(err, net.ErrClosed)
		_, err = s.client.ListenUDP(0)
		s.failsWith(err, net.ErrClosed)
		_, err = s.client.Listen(0)
		s.failsWith(err, net.ErrClosed)
	})
}

func TestCloseReportsARelayThatDoesNotTakeTheLastBytes(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		s.write(s.outgoing(1), "unread")
		s.failsWith(s.client.Close(), context.DeadlineExceeded)
	})
}

func TestCloseInterruptsReconnecting(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		s.hangUp()
		s.accept()
		start := time.Now()
		s.must(s.client.Close())
		s.equal(time.Since(start), time.Duration(0))
	})
}

func TestEventsTellOfThePresentAndThenOfChanges(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		ada, bob := Peer{ID: 3, Address: other.IP(), Name: "Ada"}, Peer{ID: 2, Address: (other + 1).IP(), Name: "Bob"}
		s.send(wire.PeerJoined{ClientID: 2, Address: other + 1, Name: "Bob"})
		var got []any
		loop := s.background(func() error {
			for event := range s.client.Events(s.t.Context()) {
				if changed, ok := event.(StateChanged); ok {
					got = append(got, changed.Status)
				} else {
					got = append(got, event)
				}
			}
			return nil
		})
		synctest.Wait()
		s.send(wire.PeerJoined{ClientID: 3, Address: other, Name: "Ada"})
		s.equal(s.client.Peers(), []Peer{ada, bob})
		s.send(wire.PeerLeft{ClientID: 2}, wire.PeerLeft{ClientID: 99})
		s.hangUp()
		s.must(s.client.Close())
		s.must(loop())
		s.equal(got, []any{Connected, PeerJoined{bob}, PeerJoined{ada}, PeerLeft{bob}, PeerLeft{ada}, Reconnecting, Closed})
	})
}

func TestASlowLoopOverEventsGetsTheDifference(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		var got []Event
		for event := range s.client.Events(ctx) {
			if got = append(got, event); len(got) == 1 {
				for id := range uint32(1000) {
					s.send(wire.PeerLeft{ClientID: id}, wire.PeerJoined{ClientID: id + 1, Address: other})
				}
			}
		}
		s.equal(got[1:], []Event{PeerJoined{Peer{ID: 1000, Address: other.IP()}}})
	})
}
