package dataplane

import (
	"container/list"
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// acceptPause gives a relay that is out of file descriptors time to get some back.
const acceptPause = 50 * time.Millisecond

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
		if err != nil {
			r.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		if h := r.handshakes.begin(conn); h != nil {
			tasks.Go(func() { r.serve(ctx, h) })
		} else {
			r.log.Warn("connection closed: too many joins are under way (--max-handshakes)", "from", conn.RemoteAddr())
			conn.Close()
		}
	}
}

// handshakes bounds the connections that are not yet welcomed. Those that have said nothing give way
// first, so that a flood of idle connections keeps no player out.
type handshakes struct {
	limit int

	mu     sync.Mutex
	count  int
	silent list.List // of *handshake, oldest first
}

type handshake struct {
	conn *net.TCPConn

	// Guarded by handshakes.mu.
	silent *list.Element
	over   bool
}

// begin returns nil if there is no room, and nobody to push out.
func (hs *handshakes) begin(conn *net.TCPConn) *handshake {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.count >= hs.limit {
		if hs.silent.Len() == 0 {
			return nil
		}
		oldest := hs.silent.Front().Value.(*handshake)
		oldest.conn.Close()
		hs.endLocked(oldest)
	}
	h := &handshake{conn: conn}
	h.silent = hs.silent.PushBack(h)
	hs.count++
	return h
}

// greeted keeps a connection that has sent its Hello from being pushed out.
func (hs *handshakes) greeted(h *handshake) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.silent.Remove(h.silent)
}

func (hs *handshakes) end(h *handshake) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.endLocked(h)
}

func (hs *handshakes) endLocked(h *handshake) {
	if !h.over {
		h.over = true
		hs.silent.Remove(h.silent)
		hs.count--
	}
}
