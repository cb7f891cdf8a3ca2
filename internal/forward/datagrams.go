// Package forward carries guests' traffic between real sockets and a virtual LAN. A relay's gateway does so at one end of
// a public port, and `lanyard expose` at the other.
package forward

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// MaxPayload is ten Ethernet frames. Each guest needs a buffer of this size at both ends.
const MaxPayload = 16 << 10

// Why a datagram is not forwarded, besides the errors of Open.
var (
	ErrTooLarge = errors.New("the datagram is too large")
	ErrFull     = errors.New("there are too many guests")
	ErrTooFast  = errors.New("the guest sends too fast")
)

// Datagrams gives each source a socket of its own towards one server, so that the server tells them apart.
type Datagrams[Source comparable] struct {
	// Open returns a socket that is connected to the server.
	Open func() (net.Conn, error)
	// Reply takes an answer, which is valid until it returns.
	Reply func(to Source, payload []byte)
	// Dropped is told of each datagram that is not forwarded.
	Dropped func(cause error)
	// Most is how many sources are served at once. Past that, one that the server has never answered gives way, or else
	// one that has been silent for longer than Pause.
	Most  int
	Pause time.Duration
	// Timeout is how long a source may be silent.
	Timeout time.Duration
	// Rate is how many datagrams a source may send in a second; zero is no limit.
	Rate int

	readers sync.WaitGroup
	mu      sync.Mutex
	guests  map[Source]*guest
}

type guest struct {
	net.Conn
	heardAt  time.Time // guarded by Datagrams.mu
	limiter  *rate.Limiter
	answered atomic.Bool
}

// Send passes a datagram on. It is for one goroutine, which also calls Close.
func (d *Datagrams[Source]) Send(from Source, payload []byte) {
	if err := d.send(from, payload); err != nil {
		d.Dropped(err)
	}
}

func (d *Datagrams[Source]) send(from Source, payload []byte) error {
	if len(payload) > MaxPayload {
		return ErrTooLarge
	}
	g, err := d.find(from)
	if err != nil {
		return err
	}
	if err := g.SetReadDeadline(time.Now().Add(d.Timeout)); err != nil {
		return err
	}
	if d.Rate > 0 && !g.limiter.Allow() {
		return ErrTooFast
	}
	_, err = g.Write(payload)
	return err
}

func (d *Datagrams[Source]) find(source Source) (*guest, error) {
	d.mu.Lock()
	g := d.guests[source]
	if g != nil {
		g.heardAt = time.Now()
	}
	full := g == nil && len(d.guests) >= d.Most && !d.makeRoomLocked()
	d.mu.Unlock()
	if g != nil {
		return g, nil
	} else if full {
		return nil, ErrFull
	}
	conn, err := d.Open()
	if err != nil {
		return nil, err
	}
	g = &guest{Conn: conn, heardAt: time.Now(), limiter: rate.NewLimiter(rate.Limit(d.Rate), d.Rate)}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.guests == nil {
		d.guests = map[Source]*guest{}
	}
	d.guests[source] = g
	d.readers.Go(func() { d.answer(source, g) })
	return g, nil
}

// makeRoomLocked keeps a scan, server browsers' queries, or junk from forged sources from shutting players out.
func (d *Datagrams[Source]) makeRoomLocked() bool {
	var source Source
	var least *guest
	for s, g := range d.guests {
		if least == nil || g.givesWayTo(least) {
			source, least = s, g
		}
	}
	if least == nil || least.answered.Load() && time.Since(least.heardAt) < d.Pause {
		return false
	}
	d.forgetLocked(source, least)
	return true
}

func (g *guest) givesWayTo(other *guest) bool {
	if answered := g.answered.Load(); answered != other.answered.Load() {
		return !answered
	}
	return g.heardAt.Before(other.heardAt)
}

func (d *Datagrams[Source]) forgetLocked(source Source, g *guest) {
	if d.guests[source] == g {
		delete(d.guests, source)
		g.Close()
	}
}

func (d *Datagrams[Source]) answer(source Source, g *guest) {
	for buffer := make([]byte, MaxPayload+1); ; {
		switch size, err := g.Read(buffer); {
		case errors.Is(err, syscall.ECONNREFUSED): // about an earlier datagram, and the server may be up for the next
			d.Dropped(err)
		case err != nil:
			d.mu.Lock()
			defer d.mu.Unlock()
			d.forgetLocked(source, g)
			return
		case size > MaxPayload:
			d.Dropped(ErrTooLarge)
		default:
			g.answered.Store(true)
			d.Reply(source, buffer[:size])
		}
	}
}

// Close forgets all sources. Send may be called again afterwards.
func (d *Datagrams[Source]) Close() {
	defer d.readers.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	for source, g := range d.guests {
		d.forgetLocked(source, g)
	}
}
