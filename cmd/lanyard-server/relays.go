package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/dataplane"
	"github.com/lanyard-relay/lanyard/internal/embedded"
	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

// startup only has to cover a slow disk: all that a relay waits for is in this process.
const startup = time.Minute

// relays are the process's relays. Each one's service address is its index.
type relays []relay

type relay struct {
	cfg     *dataplane.Config
	ports   *dataplane.Ports
	service link.Pipe
}

func (s *server) listenForPlayers() (relays, error) {
	all := make(relays, s.relayCount)
	for i := range all {
		cfg, err := s.relay.Nth(i)
		if err != nil {
			return nil, fmt.Errorf("--relays %d: %w", s.relayCount, err)
		}
		ports, err := dataplane.Listen(cfg)
		if err != nil {
			return nil, err
		}
		all[i] = relay{cfg: cfg, ports: ports, service: link.NewPipe()}
	}
	return all, nil
}

func (all relays) first() *dataplane.Ports { return all[0].ports }

func (all relays) dial(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	i, err := strconv.Atoi(address)
	if err != nil || i < 0 || i >= len(all) {
		return nil, fmt.Errorf("this process has no relay %q", address)
	}
	return all[i].service.Connect(options...)
}

// run serves players until ctx ends. It announces the relays in order, and then closes ready.
func (all relays) run(ctx context.Context, control link.Pipe, t *telemetry.Telemetry, ready chan<- struct{}) error {
	mesh, err := embedded.StartNATS()
	if err != nil {
		return err
	}
	defer mesh.Close()
	conn, err := control.Connect(t.TraceClient())
	if err != nil {
		return err
	}
	defer conn.Close()

	g, ctx := errgroup.WithContext(ctx)
	for i, r := range all {
		started := make(chan struct{})
		g.Go(func() error {
			inbox, err := nats.Connect("", append(dataplane.NATSOptions(t.Log), mesh.InProcess())...)
			if err != nil {
				return fmt.Errorf("connecting to the embedded NATS: %w", err)
			}
			defer inbox.Close()
			links := dataplane.Links{Control: conn, NATS: inbox, Service: r.service, ServiceAddress: strconv.Itoa(i)}
			return dataplane.Run(ctx, r.cfg, r.ports, links, t, startup, func() { close(started) })
		})
		select {
		case <-ctx.Done():
			return g.Wait()
		case <-started:
			fmt.Println(r.ports)
		}
	}
	close(ready)
	return g.Wait()
}
