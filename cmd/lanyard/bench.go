package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/load"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

// settleTime is for the last players to find UDP before the load, and for the last datagrams to arrive after it.
const settleTime = time.Second

type bench struct {
	api                                  *api
	config                               client.Config
	players, networkSize, joinRate, rate int
	duration                             time.Duration
	broadcast, issueTickets              bool

	prefix    string // of the networks' names, so that no real player is in one
	crowd     *load.Crowd
	joins     load.Histogram
	datagrams load.Datagrams
}

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bench --server HOST[:PORT]", Short: "Load your own server with players, and report delay and loss", Args: cobra.NoArgs}
	b := &bench{api: newAPI(cmd), prefix: "bench-" + rand.Text()[:8], datagrams: load.Datagrams{Burst: 1}}
	flags := cmd.Flags()
	flags.StringVar(&b.config.Server, "server", "", "the relays' name or address")
	flags.StringVar(&b.config.Ticket, "secret", "", "the server's shared secret, if it has one")
	flags.BoolVar(&b.issueTickets, "issue-tickets", false, "get each player a ticket from the API (--control, --admin-key)")
	flags.StringVar(&b.config.Fingerprint, "fingerprint", "", "encrypt, and trust the server with this fingerprint")
	flags.BoolVar(&b.config.Encrypt, "encrypt", false, "encrypt, and trust a public certificate")
	flags.BoolVar(&b.config.DisableUDP, "no-udp", false, "send datagrams over TCP")
	flags.Var(cli.Int(&b.players, 64, 2, 100_000), "players", "players in all")
	flags.Var(cli.Int(&b.networkSize, 8, 2, 100_000), "network-size", "players in each network")
	flags.Var(cli.Int(&b.joinRate, 200, 1, 100_000), "join-rate", "joins a second")
	flags.Var(cli.Int(&b.rate, 30, 1, 100_000), "rate", "datagrams a second from each player")
	flags.Var(cli.Int(&b.datagrams.Size, 128, load.LeastSize, 60_000), "size", "bytes in each datagram")
	flags.BoolVar(&b.broadcast, "broadcast", false, "send to the whole network, and not to one other player")
	flags.Var(cli.Duration(&b.duration, 10*time.Second, time.Second), "duration", "how long to send datagrams")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case b.config.Server == "":
			return fmt.Errorf("--server is needed; usage: %s", cmd.UseLine())
		case b.players%b.networkSize != 0:
			return fmt.Errorf("%d players (--players) do not fill networks of %d (--network-size)", b.players, b.networkSize)
		case b.issueTickets:
			return b.api.run(b.run)(cmd, args)
		}
		return b.run(cmd.Context(), args)
	}
	return cmd
}

func (b *bench) run(ctx context.Context, _ []string) error {
	b.datagrams.Rate = float64(b.players) * float64(b.rate)
	b.crowd = load.NewCrowd(b.players, b.networkSize, b.broadcast, &b.datagrams)
	defer b.crowd.Close()
	configs, err := b.configs(ctx)
	if err != nil {
		return err
	}
	joining, err := b.join(ctx, configs)
	if err != nil {
		return fmt.Errorf("after %d joins: %w", b.joins.Count(), err)
	}
	if !wake.After(ctx, settleTime) {
		return errors.New("stopped before any datagram was sent")
	}
	sending := b.send(ctx)
	time.Sleep(settleTime)
	return b.report(joining, sending).print(b.api.json)
}

func (b *bench) configs(ctx context.Context) ([]client.Config, error) {
	const callsAtOnce = 16
	configs := make([]client.Config, b.players)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(callsAtOnce)
	for n := range configs {
		c := &configs[n]
		*c = b.config
		c.Network, c.Player = fmt.Sprint(b.prefix, "-", b.crowd.NetworkOf(n)), fmt.Sprint(b.prefix, "-player-", n)
		if b.issueTickets {
			g.Go(func() error {
				answer, err := b.api.tickets.IssueTicket(ctx, &lanyardv1.IssueTicketRequest{Network: c.Network, Player: c.Player})
				c.Ticket = answer.GetTicket()
				return err
			})
		}
	}
	return configs, g.Wait()
}

func (b *bench) join(ctx context.Context, configs []client.Config) (took time.Duration, _ error) {
	defer showProgress("joining", func() (float64, string) {
		return float64(b.joins.Count()) / float64(b.players), fmt.Sprintf("%d players, %s", b.joins.Count(), spreadOf(&b.joins))
	})()
	start := time.Now()
	err := load.Joins(ctx, b.players, float64(b.joinRate), &b.joins, func(ctx context.Context, n int) error {
		ctx, cancel := context.WithTimeout(ctx, joinTimeout)
		defer cancel()
		return b.crowd.Join(ctx, n, configs[n])
	})
	return time.Since(start), err
}

// send ends early, and still leaves something to report, if ctx does.
func (b *bench) send(ctx context.Context) (took time.Duration) {
	start, delays := time.Now(), &b.datagrams.Delays
	defer showProgress("sending", func() (float64, string) {
		return float64(time.Since(start)) / float64(b.duration), fmt.Sprintf("%d arrived, %s", delays.Count(), spreadOf(delays))
	})()
	ctx, cancel := context.WithTimeout(ctx, b.duration)
	defer cancel()
	b.datagrams.Send(ctx, b.crowd)
	return time.Since(start)
}
