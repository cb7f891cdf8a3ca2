package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

// controlConfig is the links to and from the control plane.
type controlConfig struct {
	addresses      []string
	tls            *link.TLS
	key, tokenFile string
	service        string
}

func newControlConfig(flags *pflag.FlagSet) *controlConfig {
	c := &controlConfig{tls: link.NewTLS("control").CAFlag(flags, "the control plane")}
	flags.StringSliceVar(&c.addresses, "control", []string{"127.0.0.1:41380"}, "HOST:PORT of the control plane, or of each of its replicas")
	flags.StringVar(&c.key, "relay-key", "", "key to present to the control plane")
	flags.StringVar(&c.tokenFile, "control-token-file", "", "file with a ServiceAccount token to present instead")
	flags.Var(cli.HostPort(&c.service, ""), "service-address",
		"own address at which to answer the control plane (default: a free port on the way to --control)")
	return c
}

func (c *controlConfig) check(insecure bool) error {
	switch {
	case c.key != "" && c.tokenFile != "":
		return errors.New("give --relay-key or --control-token-file, not both")
	case c.key == "" && c.tokenFile == "" && !insecure:
		return errors.New("the control plane needs --relay-key or --control-token-file, or --insecure")
	}
	if _, err := c.bearer(); err != nil {
		return err
	}
	return c.tls.Check()
}

// bearer reads the token for each call, as Kubernetes replaces it before it expires.
func (c *controlConfig) bearer() (string, error) {
	if c.tokenFile == "" {
		return c.key, nil
	}
	token, err := os.ReadFile(c.tokenFile)
	if err != nil {
		return "", fmt.Errorf("--control-token-file: %w", err)
	}
	return strings.TrimSpace(string(token)), nil
}

func (c *controlConfig) dial(insecure bool, t *telemetry.Telemetry) (*link.Conn, error) {
	options := []grpc.DialOption{link.WithBearer(c.bearer), t.TraceClient()}
	if !insecure || c.tls.HasCA() {
		options = append(options, grpc.WithTransportCredentials(c.tls.Client()))
	}
	conn, err := link.Dial(c.addresses, options...)
	if err != nil {
		return nil, fmt.Errorf("--control: %w", err)
	}
	return conn, nil
}

func (c *controlConfig) failure(err error) error {
	return fmt.Errorf("cannot use the control plane at %s (--control): %s", strings.Join(c.addresses, ","), status.Convert(err).Message())
}

// listen opens the port on which the control plane calls the relay.
func (c *controlConfig) listen(ctx context.Context) (net.Listener, error) {
	host, port, _ := net.SplitHostPort(c.service)
	if ip := net.ParseIP(host); host != "" && !ip.IsUnspecified() {
		return cli.Listen("service-address", c.service)
	}
	// Connecting a UDP socket sends nothing, and shows which of this machine's addresses would be used.
	err := cli.Retry(ctx, func() error {
		probe, err := new(net.Dialer).DialContext(ctx, "udp", c.addresses[0])
		if err == nil {
			host = probe.LocalAddr().(*net.UDPAddr).IP.String()
			probe.Close()
		}
		return err
	})
	if err != nil {
		return nil, c.failure(err)
	}
	return cli.Listen("service-address", net.JoinHostPort(host, port))
}
