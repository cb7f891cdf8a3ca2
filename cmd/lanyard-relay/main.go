// Command lanyard-relay is one of a cluster's relays.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/dataplane"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

type relay struct {
	cfg       *dataplane.Config
	control   *controlConfig
	nats      *natsConfig
	telemetry *telemetry.Config
	insecure  bool
	startup   *time.Duration
}

func main() {
	cmd := &cobra.Command{Use: "lanyard-relay", Short: "Run one of a cluster's relays", Args: cobra.NoArgs}
	flags := cmd.Flags()
	r := &relay{
		cfg: dataplane.NewConfig(flags).WithDrain(), control: newControlConfig(flags), nats: newNATSConfig(flags),
		telemetry: telemetry.NewConfig(flags), startup: cli.StartupFlag(flags),
	}
	flags.BoolVar(&r.insecure, "insecure", false, "start without the certificates and keys that secure the links; those that are given are used")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) }
	cli.Main(cmd)
}

func (r *relay) run(ctx context.Context) error {
	if err := r.control.check(r.insecure); err != nil {
		return err
	}
	if err := r.nats.check(r.insecure); err != nil {
		return err
	}
	t, err := r.telemetry.Start(ctx, "lanyard-relay")
	if err != nil {
		return err
	}
	defer t.Stop()
	control, err := r.control.dial(r.insecure, t)
	if err != nil {
		return err
	}
	defer control.Close()
	ports, err := dataplane.Listen(r.cfg)
	if err != nil {
		return err
	}

	starting, cancel := context.WithTimeout(ctx, *r.startup)
	defer cancel()
	mesh, err := r.nats.connect(starting, r.insecure, t.Log)
	if err != nil {
		return err
	}
	defer mesh.Close()
	service, err := r.control.listen(starting)
	if err != nil {
		return err
	}

	links := dataplane.Links{Control: control, NATS: mesh, Service: service, ServiceAddress: service.Addr().String()}
	err = dataplane.Run(ctx, r.cfg, ports, links, t, *r.startup, func() { fmt.Println(ports) })
	if unattached, ok := errors.AsType[*dataplane.ControlError](err); ok {
		return r.control.failure(unattached.Err)
	}
	return err
}
