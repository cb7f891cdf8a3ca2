package client

import (
	"context"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// incoming listens on port 80, and returns the first stream that the relay delivers there.
func (s *script) incoming() (*Listener, *Conn) {
	s.t.Helper()
	listener, err := s.client.Listen(80)
	s.must(err)
	s.send(wire.StreamOpen{StreamID: delivered, Peer: other, PeerPort: 5000, LocalPort: 80})
	s.expect(wire.StreamAccept{StreamID: delivered})
	conn, err := listener.Accept()
	s.must(err)
	return listener, conn.(*Conn)
}

// outgoing dials the client's nth stream, which gets n as its id.
func (s *script) outgoing(n uint32) (conn *Conn) {
	s.t.Helper()
	wait := s.background(func() (err error) {
		conn, err = s.client.Dial(s.t.Context(), at(other, 80))
		return err
	})
	s.expect(wire.StreamOpen{StreamID: n, Peer: other, PeerPort: 80, LocalPort: ipPorts.first + uint16(n-1)})
	s.send(wire.StreamAccept{StreamID: n})
	s.must(wait())
	return conn
}

func (s *script) startDial(ctx context.Context) (wait func() error) {
	return s.background(func() error { _, err := s.client.Dial(ctx, at(other, 80)); return err })
}

func (s *script) write(conn *Conn, data string) {
	s.t.Helper()
	_, err := io.WriteString(conn, data)
	s.must(err)
	synctest.Wait()
}

// readToEnd expects data, and then the error, or a proper end if that is nil.
func (s *script) readToEnd(conn *Conn, data string, want error) {
	s.t.Helper()
	got, err := io.ReadAll(conn)
	s.failsWith(err, want)
	s.equal(string(got), data)
}

func (s *script) expectNoStreams() {
	s.t.Helper()
	synctest.Wait()
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.equal(len(s.client.member.streams), 0)
	s.equal(s.client.tcp.taken(ipPorts.first), false)
}

func data(id uint32, text string) wire.StreamData {
	return wire.StreamData{StreamID: id, Data: []byte(text)}
}

func reset(id uint32) wire.StreamReject {
	return wire.StreamReject{StreamID: id, Reason: wire.StreamRefused}
}

func TestEachDirectionOfAStreamClosesByItself(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		conn := s.outgoing(1)
		s.write(conn, "request")
		s.must(conn.CloseWrite())
		s.expect(data(1, "request"), wire.StreamClose{StreamID: 1})
		_, err := conn.Write([]byte("more"))
		s.failsWith(err, syscall.EPIPE)

		s.send(data(1, "answer"), wire.StreamClose{StreamID: 1})
		s.readToEnd(conn, "answer", nil)
		s.expectNoStreams()
		s.must(conn.Close())
		s.expectNothing()
	})
}

func TestDialSaysWhyItFailed(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		for reason, want := range map[wire.StreamReason]error{
			wire.StreamNoSuchPeer: syscall.EHOSTUNREACH, wire.StreamRefused: syscall.ECONNREFUSED, wire.StreamLimit: syscall.ECONNREFUSED,
		} {
			wait := s.startDial(s.t.Context())
			s.send(wire.StreamReject{StreamID: s.nextOfNote().(wire.StreamOpen).StreamID, Reason: reason})
			s.failsWith(wait(), want)
		}
		_, err := s.client.Dial(s.t.Context(), at(0xC0A80001, 80))
		s.failsWith(err, syscall.ENETUNREACH)
		s.expectNoStreams()
	})
}

func TestDialWaitsForAReconnectAndIsWithdrawnWithItsContext(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		s.hangUp()
		ctx, cancel := context.WithCancel(s.t.Context())
		wait := s.startDial(ctx)
		s.admit(overTCP)
		id := s.nextOfNote().(wire.StreamOpen).StreamID
		cancel()
		s.failsWith(wait(), context.Canceled)
		s.expect(reset(id))
		s.expectNoStreams()
	})
}

func TestAStreamEndsWithItsOwnFrameAndNotWithPeerLeft(t *testing.T) {
	for name, c := range map[string]struct {
		ending []wire.Message
		want   error
	}{
		"cut":                    {[]wire.Message{reset(1)}, syscall.ECONNRESET},
		"finished and then gone": {[]wire.Message{wire.StreamClose{StreamID: 1}, reset(1)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			joined(t, overTCP, func(s *script) {
				conn := s.outgoing(1)
				s.send(wire.PeerJoined{ClientID: 2, Address: other}, wire.PeerLeft{ClientID: 2}, data(1, "last words"))
				s.send(c.ending...)
				s.readToEnd(conn, "last words", c.want)
				_, err := conn.Write([]byte("reply"))
				s.failsWith(err, syscall.ECONNRESET)
				s.must(conn.Close())
				s.expectNothing()
			})
		})
	}
}

func TestWritingToAClosedStreamDrawsAResetAfterItsLastBytes(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		conn := s.outgoing(1)
		s.write(conn, "being written")
		s.write(conn, "waiting")
		s.must(conn.Close())
		s.send(data(1, "unwanted"))
		s.expect(data(1, "being written"), data(1, "waiting"), wire.StreamClose{StreamID: 1}, reset(1))
		s.expectNoStreams()
	})
}

func TestAClosedStreamDoesNotWaitForItsPeerForever(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		s.must(s.outgoing(1).Close())
		s.expect(wire.StreamClose{StreamID: 1})
		s.idle(lingerTimeout - time.Second)
		s.expectNothing()
		s.idle(time.Second)
		s.expect(reset(1))
		s.expectNoStreams()
	})
}

func TestAListenerRefusesBeyondItsBacklogAndResetsItOnClose(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		listener, accepted := s.incoming()
		s.equal(accepted.RemoteAddr().String()+" "+accepted.LocalAddr().String(), "10.13.37.7:5000 10.13.37.5:80")
		open := func(n uint32) { s.send(wire.StreamOpen{StreamID: delivered + n, Peer: other, LocalPort: 80}) }
		for n := range uint32(maxBacklog) {
			open(1 + n)
			s.expect(wire.StreamAccept{StreamID: delivered + 1 + n})
		}
		open(1000)
		s.expect(reset(delivered + 1000))

		s.must(listener.Close())
		for n := range uint32(maxBacklog) {
			s.expect(reset(delivered + 1 + n))
		}
		open(1001)
		s.expect(reset(delivered + 1001))
		s.write(accepted, "still open")
		s.expect(data(delivered, "still open"))
	})
}

func TestAWriteWaitsForTheRelayUntilItsDeadline(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		conn := s.outgoing(1)
		s.must(conn.SetWriteDeadline(time.Now().Add(time.Second)))
		written, err := conn.Write(make([]byte, 1<<20))
		s.failsWith(err, os.ErrDeadlineExceeded)
		s.equal(written, sendBuffer+batchBytes)
		s.must(conn.Close())
		for written > 0 {
			written -= len(s.nextOfNote().(wire.StreamData).Data)
		}
		s.expect(wire.StreamClose{StreamID: 1})
	})
}

func TestStreamsTakeTurns(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		bulk, chat := s.outgoing(1), s.outgoing(2)
		s.background(func() error { _, err := bulk.Write(make([]byte, 1<<20)); return err })
		synctest.Wait()
		s.write(chat, "gg")
		s.nextOfNote() // was being written
		s.nextOfNote() // was first in line
		s.expect(data(2, "gg"))
	})
}

func TestAFullStreamSlowsTheRelayAndIsResetOnlyWithoutProgress(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		conn := s.outgoing(1)
		chunk := strings.Repeat("x", 1<<15)
		s.send(data(1, chunk[:10]))
		for range receiveBuffer / len(chunk) {
			s.send(data(1, chunk))
		}
		s.send(data(1, "one too many"))
		start := time.Now()
		pushed := s.background(func() error { _, err := s.conn.Write(wire.AppendFrame(nil, wire.StreamClose{StreamID: 1})); return err })
		time.Sleep(stallTimeout - time.Second)
		_, err := conn.Read(make([]byte, 1))
		s.must(err)
		s.must(pushed())
		s.equal(time.Since(start), 2*stallTimeout-time.Second)
		s.expect(reset(1))
		s.readToEnd(conn, strings.Repeat("x", receiveBuffer+9), syscall.ECONNRESET)
	})
}
