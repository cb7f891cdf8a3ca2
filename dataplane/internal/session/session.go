// Package session is a member's TCP connection, from its Welcome on.
//
// One goroutine reads frames, and hands datagrams to the switch and the rest to the client's streams.
// Another (write.go) writes control frames first, then datagrams, then stream data. Nothing else touches the socket,
// so a client that does not read holds up nobody but itself.
package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/tunnel"
	"github.com/lanyard-relay/lanyard/internal/backlog"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// The reasons for which a session ends, besides the connection's own errors.
var (
	errLeft     = errors.New("the client said goodbye")
	errHungUp   = errors.New("the client closed the connection")
	errSilent   = errors.New("the client was silent for too long")
	errDeaf     = errors.New("the client does not read")
	errReplaced = errors.New("the client did not answer a ping, and its player has connected again")
	errDrained  = errors.New("the relay is draining")
	errMoved    = errors.New("the client has resumed on another connection")
	errEvicted  = errors.New("the control plane has ended the membership")
)

// Env is what a relay's sessions share.
type Env struct {
	Switch  *lan.Switch
	Streams *tunnel.Hub
	Drops   *drop.Counters
	Output  func() lan.Output
	Limits
}

// Limits bound one connection.
type Limits struct {
	// Silence is how long a client may say nothing.
	Silence time.Duration
	// FrameRate is how many small frames other than datagrams are read in a second; zero is no limit.
	FrameRate int
	// SegmentRate is how many bytes of segments are read in a second, unless FrameRate is zero; zero is no limit.
	SegmentRate int
	// QueueBytes and QueueAge bound the datagrams that wait to be written.
	QueueBytes int
	QueueAge   time.Duration
}

// Conn is a client's connection.
type Conn struct {
	// Socket is a *net.TCPConn, or a gateway's pipe.
	Socket net.Conn
	// Frames and Writer go through TLS if the client began with that.
	Frames    *wire.FrameReader
	Writer    io.Writer
	Encrypted bool
}

// streams is a *tunnel.Table for a plain client, and a *tunnel.Passage for one that has the extensions.
type streams interface {
	Start(lan.Peer, tunnel.Member)
	Handle(wire.Message)
	AppendFrames(b []byte, size int) []byte
	Traffic() *tunnel.Traffic
	Idle() bool
	Leave()
}

// Session is one connection of a member.
type Session struct {
	env       *Env
	conn      Conn
	admission *clusterv1.Admission
	streams   streams
	table     *tunnel.Table // the same, or nil if the client has the extensions
	out       outbox
	roundTrip stopwatch
	epoch     time.Time
	wakes     atomic.Int64 // since the writer last looked; it runs while there are any
	quiet     *time.Timer  // until the next heartbeat
	// unwritable is closed when the writer has stopped for good.
	unwritable chan struct{}

	ctx context.Context
	end context.CancelCauseFunc

	heardAt, frameAt      atomic.Int64  // nanoseconds since epoch; the first counts UDP too
	heldUp                atomic.Bool   // the reader is waiting for the client's streams to drain
	holdUp                holdUp        // the reader's own
	budget, segmentBudget *rate.Limiter // the reader's own; nil until needed
	moved                 atomic.Bool
	toldToMove            atomic.Pointer[time.Time]
	// nextPong, if set, is closed when a Pong arrives.
	nextPong atomic.Pointer[chan struct{}]
}

// New returns a session that begins with the greeting and ends, at the latest, with ctx.
func New(ctx context.Context, env *Env, conn Conn, admission *clusterv1.Admission, greeting ...wire.Message) *Session {
	s := &Session{
		env: env, conn: conn, admission: admission, out: outbox{env: env}, epoch: time.Now(),
		unwritable: make(chan struct{}),
	}
	s.wakes.Store(1) // so that Run starts the first writer
	s.ctx, s.end = context.WithCancelCause(ctx)
	if lan.PeerOf(admission.Member).Extended() {
		s.streams = env.Streams.NewPassage(s)
	} else {
		s.table = env.Streams.NewTable(s)
		s.streams = s.table
	}
	for _, m := range greeting {
		s.Send(m)
	}
	return s
}

func (s *Session) extended() bool { return s.table == nil }

// Run greets the client, serves it, closes its connection, and returns the reason for that.
func (s *Session) Run() error {
	defer s.conn.Socket.Close()
	defer context.AfterFunc(s.ctx, s.interrupt)()
	tcp, isTCP := s.conn.Socket.(*net.TCPConn)
	if isTCP {
		backlog.LimitUnsent(tcp)
	}

	port := s.env.Switch.Attach(s.admission, s)
	if port == nil {
		s.end(errEvicted)
		return errEvicted
	}
	s.streams.Start(lan.PeerOf(s.admission.Member), port)
	s.admission = nil // whose roster is large
	defer s.watchSilence()()
	s.quiet = time.AfterFunc(heartbeatEvery, s.beat)
	defer s.quiet.Stop()
	go s.write()

	s.end(s.read(port))
	port.Detach(errors.Is(context.Cause(s.ctx), errLeft))
	s.Wake()
	<-s.unwritable
	s.streams.Leave()
	if isTCP && s.dismissed() {
		HangUp(tcp)
	}
	return context.Cause(s.ctx)
}

// Final reports whether a reason from Run means that the client will not resume.
func Final(reason error) bool { return Goodbye(reason) || errors.Is(reason, errSilent) }

// Goodbye reports whether the client has said so itself.
func Goodbye(reason error) bool { return errors.Is(reason, errLeft) }

// Evicted reports whether the control plane has ended the membership.
func Evicted(reason error) bool { return errors.Is(reason, errEvicted) }

func (s *Session) dismissed() bool { return errors.Is(context.Cause(s.ctx), errDrained) }

// interrupt ends the read and the write that are under way. A dismissed client still gets what is being written.
func (s *Session) interrupt() {
	s.Wake() // for a reader that waits on unwritable
	if !s.dismissed() || s.conn.Socket.SetReadDeadline(time.Now()) != nil {
		s.conn.Socket.Close()
	}
}

// linger is how long a client has to read the last of what was written to it.
const linger = 2 * time.Second

// HangUp ends the writing and reads on for a while: closing with bytes unread would reset the connection,
// and lose what has yet to be sent.
func HangUp(conn *net.TCPConn) {
	if conn.CloseWrite() == nil && conn.SetReadDeadline(time.Now().Add(linger)) == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

func (s *Session) read(port *lan.Port) error {
	for {
		kind, body, err := s.conn.Frames.Next(wire.MaxFrame)
		if errors.Is(err, io.EOF) {
			return errHungUp
		} else if err != nil {
			return err
		}
		s.heardFrame()
		if kind == wire.TypeDatagram {
			if d, err := wire.ParseDatagram(body); err != nil {
				s.env.Drops.Add(drop.Malformed, 1)
			} else if s.forward(port, d) {
				continue
			}
			s.paceDropped(len(body))
			continue
		}
		if err := s.handle(kind, body); err != nil {
			return err
		}
	}
}

func (s *Session) forward(port *lan.Port, d wire.Datagram) bool {
	out := s.env.Output()
	defer out.Finish()
	return port.Send(d, out)
}

func (s *Session) handle(kind wire.Type, body []byte) error {
	message, err := wire.Parse(kind, body)
	if err != nil {
		return fmt.Errorf("bad frame: %w", err)
	}
	defer s.paceFrame(message, len(body))
	switch m := message.(type) {
	case wire.Leave:
		return errLeft
	case wire.Ping:
		s.Send(wire.Pong(m))
	case wire.Pong:
		s.heardPong(m)
	default:
		s.streams.Handle(message)
		s.waitForRoom()
	}
	return nil
}

// Send queues a control frame.
func (s *Session) Send(m wire.Message) {
	if !s.out.addControl(m) {
		s.end(errDeaf)
	}
	s.Wake()
}

// AppendSent moves the queued control frames to the end of b.
func (s *Session) AppendSent(b []byte) []byte { return s.out.appendFrames(b, 0, time.Now()) }

// Deliver queues a datagram.
func (s *Session) Deliver(d wire.Datagram) {
	s.out.addDatagram(d, time.Now())
	s.Wake()
}

// Present passes the list on to a client that may have known others.
func (s *Session) Present(m wire.Roster) {
	if s.extended() {
		s.Send(m)
	}
}

// PeerMoved matters only to a table, as a passage asks the switch the way for each segment.
func (s *Session) PeerMoved(peer lan.Peer) {
	if s.table != nil {
		s.table.PeerMoved(peer)
	}
}

// PeerJoined passes the news on.
func (s *Session) PeerJoined(m wire.PeerJoined) { s.Send(m) }

// PeerLeft passes the news on.
func (s *Session) PeerLeft(id uint64) {
	s.Send(wire.PeerLeft{ClientID: uint32(id)})
	if s.table != nil {
		s.table.PeerLeft(id)
	}
}

// Evict ends the session. It sends no Reject, so the client joins again.
func (s *Session) Evict() { s.end(errEvicted) }

// AddStats adds what only the member's home knows.
func (s *Session) AddStats(stats *clusterv1.MemberStats) {
	stats.RemoteAddress = s.conn.Socket.RemoteAddr().String()
	stats.Sent.StreamBytes, stats.Received.StreamBytes = s.streams.Traffic().In.Load(), s.streams.Traffic().Out.Load()
	if roundTrip := s.roundTrip.read(); roundTrip > 0 {
		stats.RoundTrip = durationpb.New(roundTrip)
	}
}
