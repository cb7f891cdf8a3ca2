package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/lanyard-relay/lanyard/dataplane"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
)

type natsConfig struct {
	urls                         []string
	tls                          *link.TLS
	user, password, token, creds string
}

func newNATSConfig(flags *pflag.FlagSet) *natsConfig {
	c := &natsConfig{tls: link.NewTLS("nats").CAFlag(flags, "NATS").PairFlags(flags, "to present to NATS")}
	flags.StringSliceVar(&c.urls, "nats", []string{"nats://127.0.0.1:4222"}, "URLs of NATS")
	flags.StringVar(&c.user, "nats-user", "", "user name for NATS")
	flags.StringVar(&c.password, "nats-password", "", "password for NATS")
	flags.StringVar(&c.token, "nats-token", "", "token for NATS")
	flags.StringVar(&c.creds, "nats-creds", "", "credentials file for NATS")
	return c
}

// userInfo matches the credentials in a URL.
var userInfo = regexp.MustCompile(`[^/,\s"]*@`)

func (c *natsConfig) check(insecure bool) error {
	for _, text := range c.urls {
		if _, rest, found := strings.Cut(text, "://"); found {
			text = rest
		}
		// The client would repeat such a URL in its error, password and all.
		if u, err := url.Parse("nats://" + text); err != nil || (u.User != nil) != strings.Contains(text, "@") {
			return errors.New("--nats has a malformed URL; give a password with special characters as --nats-password")
		}
	}
	known := c.tls.HasPair() || c.user+c.token+c.creds != "" || userInfo.MatchString(strings.Join(c.urls, ","))
	if !known && !insecure {
		return errors.New("NATS needs --nats-cert, --nats-user, --nats-token or --nats-creds, or --insecure")
	}
	return c.tls.Check()
}

func (c *natsConfig) options(insecure bool, log *slog.Logger) []nats.Option {
	options := append(dataplane.NATSOptions(log), nats.UserInfo(c.user, c.password), nats.Token(c.token))
	if c.creds != "" {
		options = append(options, nats.UserCredentials(c.creds))
	}
	if !insecure || c.tls.HasCA() || c.tls.HasPair() {
		// The client calls these at each connection.
		options = append(options, nats.ClientTLSConfig(func() (tls.Certificate, error) {
			pair, err := c.tls.Pair()
			if err != nil {
				return tls.Certificate{}, err
			}
			return *pair, nil
		}, c.tls.Roots))
	}
	return options
}

func (c *natsConfig) connect(ctx context.Context, insecure bool, log *slog.Logger) (conn *nats.Conn, _ error) {
	urls := strings.Join(c.urls, ",")
	err := cli.Retry(ctx, func() (err error) {
		conn, err = nats.Connect(urls, c.options(insecure, log)...)
		return err
	})
	if err != nil {
		return nil, errors.New(userInfo.ReplaceAllString(fmt.Sprintf("cannot use NATS at %s (--nats): %v", urls, err), ""))
	}
	return conn, nil
}
