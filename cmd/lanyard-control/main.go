// Command lanyard-control is one replica of Lanyard's control plane.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/controlplane"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
)

type replica struct {
	cfg      *controlplane.Config
	etcd     []string
	insecure bool
	startup  *time.Duration
}

func main() {
	cmd := &cobra.Command{Use: "lanyard-control", Short: "Run a replica of Lanyard's control plane", Args: cobra.NoArgs}
	flags := cmd.Flags()
	r := &replica{cfg: controlplane.NewConfig(flags), startup: cli.StartupFlag(flags)}
	flags.StringSliceVar(&r.etcd, "etcd", []string{"127.0.0.1:2379"}, "URLs of etcd")
	flags.BoolVar(&r.cfg.Open, "open", false, "let players without a ticket join any network")
	flags.BoolVar(&r.insecure, "insecure", false, "use no TLS, and let anyone who reaches --listen act as a relay")
	newLog := cli.LogFlags(flags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context(), newLog()) }
	cli.Main(cmd)
}

func (r *replica) run(ctx context.Context, log *slog.Logger) error {
	if !r.insecure {
		return errors.New("--insecure is needed, as the links to relays and etcd are neither encrypted nor authenticated")
	}
	if r.cfg.Open && r.cfg.Secret != "" {
		return errors.New("--open and --secret contradict each other; give one of them")
	}
	api, err := cli.Listen("listen", r.cfg.Listen)
	if err != nil {
		return err
	}
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: r.etcd, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{link.Reconnect, grpc.WithNoProxy()},
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
	})
	if err != nil {
		return fmt.Errorf("--etcd: %w", err)
	}
	defer etcd.Close()

	starting, cancel := context.WithTimeout(ctx, *r.startup)
	defer cancel()
	links := controlplane.Links{
		Etcd: etcd,
		DialRelay: func(address string) (*grpc.ClientConn, error) {
			conn, err := link.Dial([]string{address})
			if err != nil {
				return nil, err
			}
			return conn.ClientConn, nil
		},
	}
	server, err := controlplane.New(starting, r.cfg, links, log)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %v", *r.startup)
	}
	if err != nil {
		return fmt.Errorf("cannot use etcd at %s (--etcd): %w", strings.Join(r.etcd, ","), err)
	}
	log.Info("serving the API", "address", api.Addr())
	return server.Serve(ctx, api)
}
