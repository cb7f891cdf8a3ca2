// Command lanyard-control is one replica of Lanyard's control plane.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/controlplane"
	"github.com/lanyard-relay/lanyard/controlplane/kube"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

type replica struct {
	cfg       *controlplane.Config
	etcd      *etcdConfig
	kube      *kube.Config
	telemetry *telemetry.Config
	startup   *time.Duration
}

func main() {
	cmd := &cobra.Command{Use: "lanyard-control", Short: "Run a replica of Lanyard's control plane", Args: cobra.NoArgs}
	flags := cmd.Flags()
	r := &replica{
		cfg: controlplane.NewConfig(flags), etcd: newEtcdConfig(flags), kube: kube.NewConfig(flags),
		telemetry: telemetry.NewConfig(flags), startup: cli.StartupFlag(flags),
	}
	flags.BoolVar(&r.cfg.Open, "open", false, "let players without a ticket join any network")
	flags.StringVar(&r.cfg.RelayKey, "relay-key", "", "key that relays present")
	flags.BoolVar(&r.cfg.Insecure, "insecure", false, "start without the certificates and keys that secure the links; those that are given are used")
	flags.Var(cli.Duration(&r.cfg.DrainDelay, 0, 0), "drain-delay", "how long to go on serving, unready, after SIGTERM")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) }
	cli.Main(cmd)
}

func (r *replica) check() error {
	if err := r.cfg.Check(); err != nil {
		return err
	}
	switch {
	case r.cfg.Insecure:
	case !r.cfg.TLS.HasPair():
		return errors.New("the API needs --tls-cert and --tls-key, or --insecure")
	case r.cfg.RelayKey == "" && !r.kube.Enabled():
		return errors.New("relays need a --relay-key to present, or --insecure")
	}
	return r.etcd.check(r.cfg.Insecure)
}

func (r *replica) run(ctx context.Context) error {
	if err := r.check(); err != nil {
		return err
	}
	t, err := r.telemetry.Start(ctx, "lanyard-control")
	if err != nil {
		return err
	}
	defer t.Stop()
	api, err := cli.Listen("listen", r.cfg.Listen)
	if err != nil {
		return err
	}
	links := controlplane.Links{DialRelay: dialRelay}
	if r.kube.Enabled() {
		if links.Platform, err = kube.New(r.kube, t.Log); err != nil {
			return err
		}
	}

	starting, cancel := context.WithTimeout(ctx, *r.startup)
	defer cancel()
	if links.Etcd, err = r.etcd.connect(starting); err != nil {
		return r.startError(ctx, err)
	}
	defer links.Etcd.Close()
	server, err := controlplane.New(starting, r.cfg, links, t)
	if err != nil {
		return r.startError(ctx, err)
	}
	t.Log.Info("serving the API", "address", api.Addr(), "tls", r.cfg.TLS.HasPair())
	return server.Serve(ctx, api)
}

func (r *replica) startError(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil // it was told to stop, and has not failed
	default:
		return fmt.Errorf("cannot use etcd at %v (--etcd): %w", r.etcd, err)
	}
}

func dialRelay(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address, append(options, grpc.WithNoProxy(), link.Reconnect)...)
}
