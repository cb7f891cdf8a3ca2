package client

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// Whatever a relay sends, the client's subnet holds its address, its calls return, and Close leaves no goroutine.
func FuzzWhatARelaySends(f *testing.F) {
	var frames []byte
	datagram := wire.Datagram{Peer: other, PeerPort: 1, LocalPort: 7, Payload: []byte("hi")}
	for _, m := range []wire.Message{
		wire.PeerJoined{ClientID: 2, Address: other, Name: "Bo"}, wire.Ping{}, wire.Pong{Nonce: 1}, datagram,
		wire.StreamOpen{StreamID: delivered, Peer: other, LocalPort: 7}, wire.StreamAccept{StreamID: 1},
		wire.StreamData{StreamID: delivered, Data: []byte("hi")}, wire.StreamClose{StreamID: delivered},
		wire.Segment{StreamName: wire.StreamName{PeerID: 2, Peer: other, LocalPort: 7, StreamID: delivered}, State: wire.EndOpened, Length: 2, Limit: 9, Data: []byte("hi")},
		wire.Segment{StreamName: wire.StreamName{PeerID: 2, Peer: other, StreamID: 1}, State: wire.EndOpened | wire.EndAccepted, Seen: wire.EndOpened},
		wire.Roster{}, wire.Move{}, wire.StreamReject{StreamID: 1}, wire.PeerLeft{ClientID: 2}, wire.Reject{Code: 2},
	} {
		frames = wire.AppendFrame(frames, m)
	}
	f.Add(uint32(self), uint32(overUDP.Netmask), false, frames, wire.AppendPacket(nil, overUDP.ClientID, overUDP.UDPToken, datagram))
	f.Add(uint32(self), uint32(overUDP.Netmask), true, frames, wire.AppendPacket(nil, overUDP.ClientID, overUDP.UDPToken, wire.Fragment{Index: 1, Count: 2}))
	f.Fuzz(func(t *testing.T, address, netmask uint32, withExtensions bool, frames, packet []byte) {
		welcome := overUDP
		welcome.Address, welcome.Netmask = wire.Addr(address), wire.Addr(netmask)
		start := joined
		if withExtensions {
			start = extended
		}
		start(t, welcome, func(s *script) {
			if state := s.client.State(); !state.Subnet.Contains(state.Address) {
				s.t.Fatalf("%+v", state)
			}
			socket, err := s.client.ListenUDP(7)
			s.must(err)
			listener, err := s.client.Listen(7)
			s.must(err)
			echo := func(conn net.Conn) {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}
			relay, client := s.conn, s.client
			s.workers.Go(func() { _, _ = io.Copy(io.Discard, relay) })
			s.workers.Go(func() {
				if conn, err := client.Dial(s.t.Context(), at(other, 7)); err == nil {
					echo(conn)
				}
			})
			s.workers.Go(func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					s.workers.Go(func() { echo(conn) })
				}
			})
			s.workers.Go(func() {
				buffer := make([]byte, 100)
				for n, from, err := socket.ReadFrom(buffer); err == nil; n, from, err = socket.ReadFrom(buffer) {
					_, _ = socket.WriteTo(buffer[:n], from)
				}
			})
			udp := <-s.sockets
			s.workers.Go(func() {
				for {
					select {
					case <-udp.datagrams:
					case <-time.After(time.Minute):
						return
					}
				}
			})
			synctest.Wait()
			// The client may hang up at any point.
			_, _ = udp.conn.Write(packet)
			_, _ = relay.Write(frames)
			synctest.Wait()
		})
	})
}
