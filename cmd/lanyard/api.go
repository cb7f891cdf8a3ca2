package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/datadir"
	"github.com/lanyard-relay/lanyard/internal/link"
)

const callTimeout = 15 * time.Second

// api is the flags and the plumbing of every command that calls the control plane.
type api struct {
	control string
	key     string
	dir     *datadir.Dir
	json    bool
}

func newAPI(cmd *cobra.Command) *api {
	flags := cmd.PersistentFlags()
	a := &api{dir: datadir.Flag(flags, "lanyard-server's folder, in which to find the key")}
	flags.Var(cli.HostPort(&a.control, "127.0.0.1:41380"), "control", "address of the API")
	flags.StringVar(&a.key, "admin-key", "", "key for the API (default: that of the lanyard-server on this machine)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	return a
}

// call runs f with a connection and a context that carries the key.
func (a *api) call(ctx context.Context, f func(context.Context, *grpc.ClientConn) error) error {
	key, err := a.findKey()
	if err != nil {
		return err
	}
	conn, err := link.Dial([]string{a.control})
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+key), callTimeout)
	defer cancel()
	err = f(ctx, conn.ClientConn)
	switch s := status.Convert(err); s.Code() {
	case codes.OK:
		return nil
	case codes.Unavailable, codes.DeadlineExceeded:
		return fmt.Errorf("cannot use the control plane at %s (--control): %s", a.control, s.Message())
	default:
		return errors.New(s.Message())
	}
}

func (a *api) findKey() (string, error) {
	if a.key != "" {
		return a.key, nil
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

func printJSON(m proto.Message) error {
	text, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(m)
	if err == nil {
		_, err = fmt.Printf("%s\n", text)
	}
	return err
}
