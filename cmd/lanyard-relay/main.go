// Command lanyard-relay is one of a cluster's relays.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/dataplane"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
)

type relay struct {
	cfg      *dataplane.Config
	control  []string
	nats     []string
	service  string
	insecure bool
	startup  *time.Duration
}

func main() {
	cmd := &cobra.Command{Use: "lanyard-relay", Short: "Run one of a cluster's relays", Args: cobra.NoArgs}
	flags := cmd.Flags()
	r := &relay{cfg: dataplane.NewConfig(flags), startup: cli.StartupFlag(flags)}
	flags.StringSliceVar(&r.control, "control", []string{"127.0.0.1:41380"}, "HOST:PORT of the control plane, or of each of its replicas")
	flags.StringSliceVar(&r.nats, "nats", []string{"nats://127.0.0.1:4222"}, "URLs of NATS")
	flags.Var(cli.HostPort(&r.service, ""), "service-address",
		"own address at which to answer the control plane (default: a free port on the way to --control)")
	flags.BoolVar(&r.insecure, "insecure", false, "use no TLS, and let anyone who reaches --service-address act as the control plane")
	newLog := cli.LogFlags(flags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context(), newLog()) }
	cli.Main(cmd)
}

func (r *relay) run(ctx context.Context, log *slog.Logger) error {
	if !r.insecure {
		return errors.New("--insecure is needed, as the links to the control plane and NATS are neither encrypted nor authenticated")
	}
	control, err := link.Dial(r.control)
	if err != nil {
		return fmt.Errorf("--control: %w", err)
	}
	defer control.Close()
	ports, err := dataplane.Listen(r.cfg)
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, *r.startup)
	defer cancel()
	mesh, err := r.connectNATS(starting, log)
	if err != nil {
		return err
	}
	defer mesh.Close()
	service, err := r.listenForControl(starting)
	if err != nil {
		return err
	}

	links := dataplane.Links{Control: control, NATS: mesh, Service: service, ServiceAddress: service.Addr().String()}
	err = dataplane.New(r.cfg, ports, links, log).Run(ctx, *r.startup, func() { fmt.Println(ports) })
	if unattached, ok := errors.AsType[*dataplane.ControlError](err); ok {
		return r.controlError(unattached.Err)
	}
	return err
}

func (r *relay) controlError(err error) error {
	return fmt.Errorf("cannot use the control plane at %s (--control): %s", strings.Join(r.control, ","), status.Convert(err).Message())
}

func (r *relay) listenForControl(ctx context.Context) (net.Listener, error) {
	host, port, _ := net.SplitHostPort(r.service)
	if ip := net.ParseIP(host); host != "" && !ip.IsUnspecified() {
		return cli.Listen("service-address", r.service)
	}
	// Connecting a UDP socket sends nothing, and shows which of this machine's addresses would be used.
	err := retry(ctx, func() error {
		probe, err := new(net.Dialer).DialContext(ctx, "udp", r.control[0])
		if err == nil {
			host = probe.LocalAddr().(*net.UDPAddr).IP.String()
			probe.Close()
		}
		return err
	})
	if err != nil {
		return nil, r.controlError(err)
	}
	return cli.Listen("service-address", net.JoinHostPort(host, port))
}

// retry calls f until it succeeds or ctx ends, and returns the last error that ctx did not cause.
func retry(ctx context.Context, f func() error) (last error) {
	for {
		err := f()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(200 * time.Millisecond):
		}
	}
}
