package forward

import (
	"cmp"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
)

// Stream copies both ways until both have finished, and closes the connections. If either fails, ctx ends or nothing
// passes for the timeout, both are reset, so that neither peer takes what it has for the whole.
func Stream(ctx context.Context, outer *net.TCPConn, inner *client.Conn, timeout time.Duration) {
	defer outer.Close()
	defer inner.Close()
	abort := sync.OnceFunc(func() {
		Reset(outer)
		_ = inner.Abort() // fails only if it is closed already
	})
	defer context.AfterFunc(ctx, abort)()
	idle := time.AfterFunc(timeout, abort)
	defer idle.Stop()

	var copies sync.WaitGroup
	defer copies.Wait()
	for to, from := range map[halfCloser]io.Reader{outer: inner, inner: outer} {
		copies.Go(func() {
			_, err := io.Copy(watched{to, func() { idle.Reset(timeout) }}, from)
			if err != nil || to.CloseWrite() != nil {
				abort()
			}
		})
	}
}

// Reset closes a connection so that its peer sees an error.
func Reset(conn *net.TCPConn) {
	_ = cmp.Or(conn.SetLinger(0), conn.Close()) // they fail only if it is closed already
}

type halfCloser interface {
	io.Writer
	CloseWrite() error
}

type watched struct {
	io.Writer
	progress func()
}

func (w watched) Write(p []byte) (int, error) {
	w.progress()
	return w.Writer.Write(p)
}
