// Command lanyard-server is all of Lanyard in one process: the control plane, relays, etcd and NATS.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lanyard-relay/lanyard/controlplane"
	"github.com/lanyard-relay/lanyard/dataplane"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/datadir"
	"github.com/lanyard-relay/lanyard/internal/embedded"
	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

type server struct {
	control        *controlplane.Config
	relay          *dataplane.Config
	dir            *datadir.Dir
	relayCount     int
	requireTickets bool
	status         time.Duration
	telemetry      *telemetry.Config
	log            *slog.Logger
}

func main() {
	cmd := &cobra.Command{Use: "lanyard-server", Short: "Run all of Lanyard in one process", Args: cobra.NoArgs}
	flags := cmd.Flags()
	s := &server{
		control:   controlplane.NewConfig(flags),
		relay:     dataplane.NewConfig(flags),
		telemetry: telemetry.NewConfig(flags),
		dir:       datadir.Flag(flags, "folder for keys and address holds"),
	}
	flags.Var(cli.Int(&s.relayCount, 1, 1, 256), "relays", "relays to run, on consecutive ports")
	flags.BoolVar(&s.requireTickets, "require-tickets", false, "refuse players who have neither a ticket nor the --secret")
	flags.Var(cli.Duration(&s.status, time.Minute, 0), "status", "seconds between listings of the members; 0 for none")
	flags.BoolVar(&s.control.Insecure, "insecure", false, "allow http:// for --jwks-url and --auth-webhook, and do not warn of an API in clear text")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) }
	cli.Main(cmd)
}

func (s *server) run(ctx context.Context) error {
	if err := s.control.Check(); err != nil {
		return err
	}
	t, err := s.telemetry.Start(ctx, "lanyard-server")
	if err != nil {
		return err
	}
	defer t.Stop()
	s.log = t.Log
	relays, err := s.listenForPlayers()
	if err != nil {
		return err
	}
	api, err := cli.Listen("listen", s.control.Listen)
	if err != nil {
		return err
	}
	if err := s.dir.Resolve(); err != nil {
		return err
	}
	unlock, err := s.dir.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.settleControl(relays.first()); err != nil {
		return err
	}

	etcd, err := embedded.StartEtcd(ctx, s.dir.Etcd())
	if err != nil {
		return err
	}
	defer etcd.Close()
	pipe := link.NewPipe()
	control, err := controlplane.New(ctx, s.control, controlplane.Links{Etcd: etcd.Client, DialRelay: relays.dial, Relays: pipe}, t)
	if err != nil {
		return fmt.Errorf("etcd in %s: %w", s.dir.Etcd(), err)
	}
	s.greet(api)

	// The control plane outlasts the relays, which tell it of their members' departure.
	g, ctx := errgroup.WithContext(ctx)
	controlCtx, stopControl := context.WithCancel(context.WithoutCancel(ctx))
	defer stopControl()
	ready := make(chan struct{})
	g.Go(func() error { return control.Serve(controlCtx, api) })
	g.Go(func() error { defer stopControl(); return relays.run(ctx, pipe, t, ready) })
	g.Go(func() error { s.listMembers(ctx, control, ready); return nil })
	return g.Wait()
}

// settleControl fills in the settings that a single server can work out for itself.
func (s *server) settleControl(first *dataplane.Ports) (err error) {
	s.control.Open = !s.requireTickets && !s.control.Guarded()
	if s.control.PublicAddress == "" {
		s.control.PublicAddress = first.Address()
	}
	if s.control.AdminKey == "" {
		s.control.AdminKey, err = s.dir.EnsureAdminKey()
	}
	return err
}

func (s *server) greet(api net.Listener) {
	s.log.Info("serving the API", "address", api.Addr(), "data", *s.dir)
	if !api.Addr().(*net.TCPAddr).IP.IsLoopback() && !s.control.TLS.HasPair() && !s.control.Insecure {
		s.log.Warn("keys and tickets cross the network in clear text; give --tls-cert and --tls-key")
	}
	if s.control.Open {
		s.log.Warn("everyone may join any network; close the server with --secret or --require-tickets")
	}
}

func (s *server) listMembers(ctx context.Context, control *controlplane.Server, ready <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-ready:
	}
	for tick := time.Tick(s.status); ; { // which never ticks for zero
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if err := control.WriteListing(os.Stdout); err != nil {
				s.log.Warn("cannot list the members", "error", err)
			}
		}
	}
}
