package dataplane

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	// acceptPause gives a relay that is out of file descriptors time to get some back.
	acceptPause = 50 * time.Millisecond
	// spareFiles are kept from players, so that a full relay can still reach NATS and answer its health checks.
	spareFiles = 64
)

// servePlayers returns once ctx has ended and every connection is closed.
func (r *relay) servePlayers(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	if r.edge != nil {
		tasks.Go(func() { r.edge.Run(ctx) })
	}
	defer context.AfterFunc(ctx, func() { r.ports.tcp.Close() })()
	for {
		conn, err := r.ports.tcp.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // something else in the process has taken the spare files
			r.log.Warn("cannot accept a connection", "error", err)
			if !r.handshakes.pushOut() {
				time.Sleep(acceptPause)
			}
			continue
		}
		files := fileLimit()
		room := min(r.cfg.maxHandshakes, files-spareFiles-r.connections.admitted()-2*len(r.ports.public)-r.guests.public.Guests())
		if h := r.handshakes.begin(conn, room); h != nil {
			tasks.Go(func() {
				// A session has a goroutine of its own, or it would keep the stack that TLS and gRPC have grown.
				if session := r.admit(ctx, h); session != nil {
					tasks.Go(session)
				}
			})
			continue
		}
		if room < r.cfg.maxHandshakes {
			r.log.Warn("connection closed: too many files are open (ulimit -n)", "from", conn.RemoteAddr(), "limit", files)
		} else {
			r.log.Warn("connection closed: too many joins are under way (--max-handshakes)", "from", conn.RemoteAddr())
		}
		conn.Close()
	}
}

// handshakes bounds the connections that are not yet welcomed. Those that have been refused give way first, and
// then those that have said nothing, so that a flood of either keeps no player out.
type handshakes struct {
	mu              sync.Mutex
	count           int
	refused, silent list.List // of *handshake, oldest first
}

type handshake struct {
	conn *net.TCPConn

	// Guarded by handshakes.mu.
	list  *list.List // nil while it is being judged
	place *list.Element
	over  bool
}

// begin returns nil if there are limit handshakes already, and nobody to push out.
func (hs *handshakes) begin(conn *net.TCPConn, limit int) *handshake {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for hs.count >= limit {
		if !hs.pushOutLocked() {
			return nil
		}
	}
	h := &handshake{conn: conn}
	h.moveLocked(&hs.silent)
	hs.count++
	return h
}

// pushOut closes the connection that is first to give way, and reports whether there was one.
func (hs *handshakes) pushOut() bool {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return hs.pushOutLocked()
}

func (hs *handshakes) pushOutLocked() bool {
	first := cmp.Or(hs.refused.Front(), hs.silent.Front())
	if first == nil {
		return false
	}
	h := first.Value.(*handshake)
	h.conn.Close()
	hs.endLocked(h)
	return true
}

// greeted keeps a connection that has sent its Hello from being pushed out.
func (hs *handshakes) greeted(h *handshake) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h.moveLocked(nil)
}

// rejected says that a connection is kept only so that its client can read the Reject.
func (hs *handshakes) rejected(h *handshake) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h.moveLocked(&hs.refused)
}

func (hs *handshakes) end(h *handshake) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.endLocked(h)
}

func (hs *handshakes) endLocked(h *handshake) {
	if !h.over {
		h.over = true
		h.moveLocked(nil)
		hs.count--
	}
}

func (h *handshake) moveLocked(to *list.List) {
	if h.list != nil {
		h.list.Remove(h.place)
	}
	if h.list = nil; to != nil && !h.over {
		h.list, h.place = to, to.PushBack(h)
	}
}
