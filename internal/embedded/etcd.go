// Package embedded runs real etcd and NATS servers inside the calling process.
// They open no socket, and so are out of other users' reach.
package embedded

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
)

// Etcd is a one-member etcd cluster.
type Etcd struct {
	Client *clientv3.Client
	server *embed.Etcd
}

// StartEtcd starts etcd with its data in dir.
func StartEtcd(ctx context.Context, dir string) (*Etcd, error) {
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenPeerUrls, cfg.ListenClientUrls = nil, nil
	cfg.LogLevel = "panic" // what goes wrong comes back as an error; the rest is of no use to an operator
	// A lone member has nobody to wait for, and elects itself after the election timeout.
	cfg.TickMs, cfg.ElectionMs = 10, 100
	// History serves only watches that have fallen behind, and without compaction it fills the disk.
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"

	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, fmt.Errorf("starting etcd in %s: %w", dir, err)
	}
	select {
	case <-server.Server.ReadyNotify():
		return &Etcd{Client: v3client.New(server.Server), server: server}, nil
	case <-server.Server.StopNotify():
		err = errors.New("it stopped")
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	server.Close()
	return nil, fmt.Errorf("starting etcd in %s: %w", dir, err)
}

// Close stops etcd and waits for it.
func (e *Etcd) Close() {
	e.Client.Close()
	e.server.Close()
}
