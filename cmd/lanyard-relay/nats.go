package main

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/lanyard-relay/lanyard/dataplane"
)

// userInfo matches the credentials in a URL.
var userInfo = regexp.MustCompile(`[^/,\s"]*@`)

func (r *relay) connectNATS(ctx context.Context, log *slog.Logger) (conn *nats.Conn, _ error) {
	urls := strings.Join(r.nats, ",")
	err := retry(ctx, func() (err error) {
		conn, err = nats.Connect(urls, dataplane.NATSOptions(log)...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot use NATS at %s (--nats): %s", userInfo.ReplaceAllString(urls, ""), userInfo.ReplaceAllString(err.Error(), ""))
	}
	return conn, nil
}
