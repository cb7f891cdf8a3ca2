// Package link makes the gRPC connections between Lanyard's programs.
package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/attributes"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/test/bufconn"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

// Reconnect replaces gRPC's back-off, which grows to two minutes, with one that stays under a relay's grace.
var Reconnect = grpc.WithConnectParams(grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
	MinConnectTimeout: 3 * time.Second,
})

// Conn is a connection to one of several equal servers.
type Conn struct {
	*grpc.ClientConn
	addresses []string
	list      *manual.Resolver
	moves     int
}

// Move makes later calls on a new connection, which tries the next address first. Behind a balancer that
// is the same address, and probably another server. It must not be called concurrently.
func (c *Conn) Move() {
	c.moves++
	c.list.UpdateState(c.state())
}

func (c *Conn) state() (state resolver.State) {
	for i := range c.addresses {
		address := c.addresses[(c.moves+i)%len(c.addresses)]
		// The attribute keeps gRPC from seeing the address as one that it is connected to already.
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address, ServerName: address, Attributes: attributes.New("move", c.moves)})
	}
	return state
}

// Dial returns a connection to whichever of the addresses answers, and moves to another when that one fails.
// Names are resolved at each attempt, where gRPC's own resolver would wait up to 30 s to do so.
func Dial(addresses []string, options ...grpc.DialOption) (_ *Conn, err error) {
	if len(addresses) == 0 {
		return nil, errors.New("want HOST:PORT")
	}
	for _, address := range addresses {
		if err := cli.CheckHostPort(address); err != nil {
			return nil, fmt.Errorf("%q: %w", address, err)
		}
	}
	c := &Conn{addresses: addresses, list: manual.NewBuilderWithScheme("list"), moves: rand.IntN(len(addresses))}
	c.list.InitialState(c.state())
	c.ClientConn, err = grpc.NewClient("list:///lanyard", append([]grpc.DialOption{
		grpc.WithResolvers(c.list),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		Reconnect,
		// Finds a frozen peer. gRPC allows no shorter Time.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}),
	}, options...)...)
	return c, err
}

// Pipe is a listener that only this process can connect to.
type Pipe struct{ *bufconn.Listener }

// NewPipe returns a Pipe.
func NewPipe() Pipe { return Pipe{bufconn.Listen(64 << 10)} }

// Connect returns a connection to the gRPC server that listens on the pipe.
func (p Pipe) Connect(options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///pipe", append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return p.DialContext(ctx) }),
	}, options...)...)
}
