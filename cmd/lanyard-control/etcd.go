package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
)

type etcdConfig struct {
	urls           []string
	tls            *link.TLS
	user, password string
}

func newEtcdConfig(flags *pflag.FlagSet) *etcdConfig {
	c := &etcdConfig{tls: link.NewTLS("etcd").CAFlag(flags, "etcd").PairFlags(flags, "to present to etcd")}
	flags.StringSliceVar(&c.urls, "etcd", []string{"127.0.0.1:2379"}, "URLs of etcd")
	flags.StringVar(&c.user, "etcd-user", "", "user name for etcd")
	flags.StringVar(&c.password, "etcd-password", "", "password for etcd")
	return c
}

func (c *etcdConfig) String() string { return strings.Join(c.urls, ",") }

func (c *etcdConfig) hasScheme(scheme string) bool {
	return slices.ContainsFunc(c.urls, func(url string) bool { return strings.HasPrefix(url, scheme+"://") })
}

func (c *etcdConfig) wantsTLS() bool { return c.hasScheme("https") || c.tls.HasCA() || c.tls.HasPair() }

func (c *etcdConfig) check(insecure bool) error {
	switch {
	case slices.ContainsFunc(c.urls, func(url string) bool { return strings.Contains(url, "@") }):
		return errors.New("--etcd takes no credentials in its URLs; use --etcd-user and --etcd-password")
	case (c.user == "") != (c.password == ""):
		return errors.New("--etcd-user and --etcd-password go together")
	case c.hasScheme("http") && c.wantsTLS():
		return errors.New("--etcd has an http:// URL, although its other URLs or the --etcd-* files call for TLS")
	case insecure:
	case !c.wantsTLS():
		return errors.New("--etcd needs https:// URLs, or --insecure")
	case !c.tls.HasPair() && c.user == "":
		return errors.New("etcd needs --etcd-cert and --etcd-key, or --etcd-user and --etcd-password, or --insecure")
	}
	return c.tls.Check()
}

// connect returns a client that etcd has answered before starting ended.
func (c *etcdConfig) connect(starting context.Context) (client *clientv3.Client, _ error) {
	// The client reports only that its time ran out. gRPC knows whether that was a refusal or a bad certificate.
	var cause atomic.Pointer[string]
	noteCause := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := invoke(ctx, method, req, reply, conn, options...)
		if err != nil {
			cause.Store(new(status.Convert(err).Message()))
		}
		return err
	}
	options := []grpc.DialOption{link.Reconnect, grpc.WithNoProxy(), grpc.WithChainUnaryInterceptor(noteCause)}
	if c.wantsTLS() {
		options = append(options, grpc.WithTransportCredentials(c.tls.Client()))
	}

	deadline, _ := starting.Deadline()
	err := cli.Retry(starting, func() (err error) {
		if client, err = clientv3.New(clientv3.Config{
			Endpoints: c.urls, Username: c.user, Password: c.password, Logger: zap.NewNop(), DialOptions: options,
			DialTimeout: max(time.Until(deadline), time.Millisecond), DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		}); err != nil {
			return err
		}
		if _, err = client.MemberList(starting); err != nil {
			client.Close()
		}
		return err
	})
	if err != nil && cause.Load() != nil {
		return nil, errors.New(*cause.Load())
	}
	return client, err
}
