package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/datadir"
	"github.com/lanyard-relay/lanyard/internal/link"
)

const (
	// callTimeout outlasts an election in etcd.
	callTimeout = 15 * time.Second
	// pageSize is the most that the API gives at once.
	pageSize = 1000
)

// api is the flags and the plumbing of every command that calls the control plane.
type api struct {
	control  target
	tls      *link.TLS
	insecure bool
	key      string
	dir      *datadir.Dir
	json     bool

	// These work while a command runs.
	tickets lanyardv1.TicketServiceClient
	admin   lanyardv1.AdminServiceClient
	keys    lanyardv1.KeyServiceClient
}

func newAPI(cmd *cobra.Command) *api {
	flags := cmd.PersistentFlags()
	a := &api{
		dir: datadir.Flag(flags, "lanyard-server's folder, in which to find the key"),
		tls: link.NewTLS("control").CAFlag(flags, "the control plane"),
	}
	flags.Var(cli.Value(&a.control, localServer, "address", parseTarget), "control", "the API, as HOST[:PORT] or a URL; TLS is used beyond loopback")
	flags.BoolVar(&a.insecure, "insecure", false, "use no TLS beyond loopback either")
	flags.StringVar(&a.key, "admin-key", "", "key for the API (default: that of the lanyard-server on this machine)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	return a
}

// run makes a command's RunE from a function that calls the API.
func (a *api) run(f func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		conn, err := a.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		a.tickets = lanyardv1.NewTicketServiceClient(conn)
		a.admin = lanyardv1.NewAdminServiceClient(conn)
		a.keys = lanyardv1.NewKeyServiceClient(conn)
		return a.explain(f(cmd.Context(), args))
	}
}

func (a *api) usesTLS() bool { return a.control.needsTLS(a.tls.HasCA(), a.insecure) }

func (a *api) dial() (*link.Conn, error) {
	if err := a.tls.Check(); err != nil {
		return nil, err
	}
	key, err := a.findKey()
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{link.WithKey(key), grpc.WithUnaryInterceptor(limitTime)}
	if a.usesTLS() {
		options = append(options, grpc.WithTransportCredentials(a.tls.Client()))
	}
	return link.Dial([]string{a.control.String()}, options...)
}

func limitTime(ctx context.Context, method string, req, resp any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return invoke(ctx, method, req, resp, conn, options...)
}

func (a *api) findKey() (string, error) {
	if key := strings.TrimSpace(a.key); key != "" {
		return key, nil
	}
	if !a.control.loopback() {
		return "", fmt.Errorf("--admin-key is needed for %v, as this machine's own key is sent only to loopback", a.control)
	}
	if err := a.dir.Resolve(); err != nil {
		return "", err
	}
	key, err := a.dir.AdminKey()
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("--admin-key is needed, as there is no %s", a.dir.AdminKeyFile())
	}
	return key, err
}

// explain puts a call's error into words.
func (a *api) explain(err error) error {
	switch s := status.Convert(err); s.Code() {
	case codes.OK:
		return nil
	case codes.Unavailable, codes.DeadlineExceeded, codes.Unimplemented:
		how := "without TLS"
		if a.usesTLS() {
			how = "over TLS"
		}
		return fmt.Errorf("cannot use the control plane at %v (--control) %s: %s", a.control, how, s.Message())
	case codes.Unauthenticated:
		return fmt.Errorf("%s (--admin-key)", s.Message())
	default:
		return errors.New(s.Message())
	}
}

type page interface {
	proto.Message
	GetNextPageToken() string
}

// allPages returns a whole list as its last page.
func allPages[P page](get func(token string) (P, error)) (P, error) {
	all, err := get("")
	for err == nil && all.GetNextPageToken() != "" {
		var next P
		if next, err = get(all.GetNextPageToken()); err == nil {
			m := all.ProtoReflect()
			m.Clear(m.Descriptor().Fields().ByName("next_page_token"))
			proto.Merge(all, next)
		}
	}
	return all, err
}
