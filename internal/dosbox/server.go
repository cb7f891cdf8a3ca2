// Package dosbox is a server for DOSBox's IPX tunnel, which makes each DOSBox that connects a member of a network.
package dosbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// mostBoxes is more players than DOS games take.
	mostBoxes = 16
	// rollCall is how long a DOSBox has to show that it is still running. A new one waits 1.5 s for its answer.
	rollCall = 600 * time.Millisecond
	// busyTime is longer than `ipxnet ping`, during which a DOSBox answers no roll call.
	busyTime = 2 * time.Second
	// pingType marks a ping between members. They are not told that a datagram was a broadcast, and that is all
	// by which DOSBox tells a ping from its answer.
	pingType = 0xFF
)

// Server serves one UDP socket.
type Server struct {
	Socket *net.UDPConn
	// Join makes one more member, and Follow returns when ctx ends or the member has.
	Join   func(context.Context) (*client.Client, error)
	Follow func(context.Context, *client.Client) error
	Say    func(format string, args ...any)

	tasks *errgroup.Group

	mu    sync.Mutex
	seats []*seat
}

// seat is a member, and the DOSBox that has it.
type seat struct {
	member *client.Client
	socket *client.PacketConn

	// Guarded by Server.mu.
	box     netip.AddrPort // none at first
	heardAt time.Time
}

// Run joins once, so that a refusal shows before DOSBox is started, and calls ready. It serves until ctx or any member ends.
func (s *Server) Run(ctx context.Context, ready func()) error {
	s.tasks, ctx = errgroup.WithContext(ctx)
	if _, err := s.addSeat(ctx); err != nil {
		return err
	}
	ready()
	defer context.AfterFunc(ctx, func() { s.Socket.Close() })()
	registrations := make(chan netip.AddrPort, mostBoxes)
	s.tasks.Go(func() error {
		for box := range registrations {
			if err := s.register(ctx, box); err != nil && ctx.Err() == nil {
				s.Say("no room for the DOSBox at %v: %v", box, err)
			}
		}
		return nil
	})
	s.read(registrations)
	close(registrations)
	return s.tasks.Wait()
}

func (s *Server) addSeat(ctx context.Context) (*seat, error) {
	member, err := s.Join(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := member.ListenAllIPX()
	if err != nil {
		return nil, errors.Join(err, member.Close())
	}
	added := &seat{member: member, socket: socket}
	s.tasks.Go(func() error { defer member.Close(); return s.Follow(ctx, member) })
	s.tasks.Go(func() error { s.deliver(added); return nil })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seats = append(s.seats, added)
	return added, nil
}

// find returns the first seat that matches, or nil.
func (s *Server) find(match func(*seat) bool) *seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.seats, match); i >= 0 {
		return s.seats[i]
	}
	return nil
}

// heard returns a DOSBox's seat, or nil, and notes that it is running.
func (s *Server) heard(box netip.AddrPort) *seat {
	return s.find(func(at *seat) bool {
		if at.box == box {
			at.heardAt = time.Now()
		}
		return at.box == box
	})
}

func (s *Server) read(registrations chan<- netip.AddrPort) {
	for buffer := make([]byte, 1<<16); ; {
		size, box, err := s.Socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		p, ok := parsePacket(buffer[:size])
		switch at := s.heard(box); {
		case !ok:
		case p.registers():
			select {
			case registrations <- box:
			default:
			}
		case at != nil:
			at.send(p)
		}
	}
}

// send loses a packet to a node that is no member's, as a LAN would. The source is the member's, whatever the packet says.
func (at *seat) send(p packet) {
	if p.pings() {
		p.kind = pingType
	}
	if member, ok := p.to.node.member(); ok {
		_, _ = at.socket.WriteTo(p.payload, &client.IPXAddr{Member: member, Socket: p.to.socket, Type: p.kind, Local: p.from.socket})
	}
}

func (s *Server) deliver(to *seat) {
	warnings := rate.Sometimes{First: 1}
	for buffer := make([]byte, maxPacket); ; {
		size, sender, err := to.socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		from, state := sender.(*client.IPXAddr), to.member.State()
		p := packet{
			kind: from.Type, payload: buffer[:size],
			to:   address{state.IPXNetwork, nodeOf(state.Address), from.Local},
			from: address{state.IPXNetwork, nodeOf(from.Member), from.Socket},
		}
		if p.kind == pingType && p.to.socket == tunnelSocket {
			p.kind, p.to.node = 0, everyNode
		}
		if headerSize+size > maxPacket {
			warnings.Do(func() {
				s.Say("%v sends packets that are too large for DOSBox, which takes %d bytes", from.Member, maxPacket)
			})
		} else {
			s.write(to, p)
		}
	}
}

func (s *Server) write(to *seat, p packet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writeLocked(to, p)
}

func (s *Server) writeLocked(to *seat, p packet) {
	if to.box.IsValid() {
		_, _ = s.Socket.WriteToUDPAddrPort(p.bytes(), to.box) // a DOSBox that has gone is found out at the next roll call
	}
}

// register answers under the lock, as DOSBox takes the first packet that it gets for the answer.
func (s *Server) register(ctx context.Context, box netip.AddrPort) error {
	at, err := s.seatFor(ctx, box)
	if err != nil {
		return err
	}
	state := at.member.State()
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.box != box {
		s.Say("the DOSBox at %v is %v", box, state.Address)
	}
	at.box, at.heardAt = box, time.Now()
	s.writeLocked(at, packet{
		to:   address{state.IPXNetwork, nodeOf(state.Address), tunnelSocket},
		from: address{network: state.IPXNetwork, socket: tunnelSocket},
	})
	return nil
}

// seatFor gives a DOSBox that has been started again its old seat. DOSBox says no goodbye, so the others are pinged.
func (s *Server) seatFor(ctx context.Context, box netip.AddrPort) (*seat, error) {
	if at := s.find(func(at *seat) bool { return at.box == box || !at.box.IsValid() }); at != nil {
		return at, nil
	}
	asked := time.Now()
	s.mu.Lock()
	count := len(s.seats)
	for _, at := range s.seats {
		s.writeLocked(at, packet{to: address{node: everyNode, socket: tunnelSocket}, from: address{node: nobody, socket: tunnelSocket}})
	}
	s.mu.Unlock()
	wake.After(ctx, rollCall)
	if at := s.find(func(at *seat) bool { return at.heardAt.Before(asked.Add(-busyTime)) }); at != nil {
		return at, nil
	} else if count == mostBoxes {
		return nil, fmt.Errorf("%d are connected already", count)
	}
	return s.addSeat(ctx)
}
