package launcher

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	controlVariable = "LANYARD_LAUNCHER"
	// maxLine holds a status with every peer, and every byte of their names escaped.
	maxLine = 1 << 20
	// greetingTimeout is how long a stranger may keep a connection. The hook greets as soon as it has connected.
	greetingTimeout = time.Minute
	// acceptPause lets a passing fault pass, such as a lack of descriptors.
	acceptPause = 100 * time.Millisecond
)

// ErrClosed means that the game has exited, that another launcher has attached to it, or that Close was called.
var ErrClosed = errors.New("the control channel is closed")

// A channel is the launcher's end of the control channel, which docs/control.md describes.
type channel struct {
	listener              *net.TCPListener
	hookSecret, ownSecret string
	log                   io.Writer
	onEvent               func(words []string)

	requests chan request
	turn     sync.Mutex // held while a hook is served
	closed   context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup
}

type request struct {
	line  string
	reply chan<- []string // has room for the reply, and is closed if none will come
}

func listen(log io.Writer, onEvent func(words []string)) (*channel, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	if log == nil {
		log = io.Discard
	}
	c := &channel{
		listener: listener, hookSecret: rand.Text(), ownSecret: rand.Text(),
		log: log, onEvent: onEvent, requests: make(chan request),
	}
	c.closed, c.cancel = context.WithCancel(context.Background())
	c.workers.Go(c.accept)
	return c, nil
}

func (c *channel) address() string {
	return fmt.Sprintf("%d:%s:%s", c.listener.Addr().(*net.TCPAddr).Port, c.hookSecret, c.ownSecret)
}

func (c *channel) close() {
	c.cancel()
	c.listener.Close()
	c.workers.Wait()
}

// linger gives the last lines of a hook that has crashed the time to be read.
func (c *channel) linger() {
	defer time.AfterFunc(time.Second, c.cancel).Stop()
	c.turn.Lock()
	defer c.turn.Unlock()
}

func (c *channel) accept() {
	for c.closed.Err() == nil {
		conn, err := c.listener.Accept()
		if err != nil {
			wake.After(c.closed, acceptPause)
			continue
		}
		c.workers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(c.closed, func() { conn.Close() })()
			if c.greet(conn) {
				c.serve(conn)
			}
		})
	}
}

// greet tells a stranger nothing.
func (c *channel) greet(conn net.Conn) bool {
	want := "hello " + c.hookSecret + "\n"
	got := make([]byte, len(want))
	defer time.AfterFunc(greetingTimeout, func() { conn.Close() }).Stop()
	if _, err := io.ReadFull(conn, got); err != nil || subtle.ConstantTimeCompare(got, []byte(want)) != 1 {
		return false
	}
	_, _ = io.WriteString(conn, "hello "+c.ownSecret+"\n") // If this fails, so does the next read.
	return true
}

// serve sends requests one at a time, until the hook has gone. Another of the game's processes may then call.
func (c *channel) serve(conn net.Conn) {
	c.turn.Lock()
	defer c.turn.Unlock()
	replies := make(chan []string)
	c.workers.Go(func() { c.read(conn, replies) })
	for {
		select {
		case _, open := <-replies:
			if !open {
				return
			}
		case r := <-c.requests:
			_, _ = io.WriteString(conn, r.line) // If this fails, so does the read.
			if reply, open := <-replies; open {
				r.reply <- reply
			}
			close(r.reply)
		}
	}
}

func (c *channel) read(conn net.Conn, replies chan<- []string) {
	defer close(replies)
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		switch words := splitLine(lines.Text()); words[0] {
		case "ok", "error":
			replies <- words
		case "replaced":
			c.cancel()
		case "log":
			_, _ = io.WriteString(c.log, strings.Join(words[1:], " ")+"\n") // The game plays on without its log.
		default:
			c.onEvent(words)
		}
	}
}

// ask waits for a hook if none has connected yet, and returns the words of its reply.
func (c *channel) ask(ctx context.Context, words ...string) ([]string, error) {
	var reply chan []string
	for {
		requests, next := c.requests, make(chan []string, 1)
		if reply != nil {
			requests = nil
		}
		select {
		case requests <- request{joinLine(words), next}:
			reply = next
		case answer, open := <-reply:
			if !open { // That process has gone, and any request is safe to repeat to the next.
				reply = nil
				continue
			}
			if answer[0] == "error" {
				return nil, errors.New(strings.Join(answer[1:], " "))
			}
			return answer[1:], nil
		case <-c.closed.Done():
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func joinLine(words []string) string {
	escaped := make([]string, len(words))
	for i, word := range words {
		escaped[i] = url.PathEscape(word)
	}
	return strings.Join(escaped, " ") + "\n"
}

func splitLine(line string) []string {
	words := strings.Split(line, " ")
	for i, word := range words {
		if text, err := url.PathUnescape(word); err == nil {
			words[i] = text
		}
	}
	return words
}
