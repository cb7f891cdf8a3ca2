package embedded

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// natsStartTimeout is far beyond the few milliseconds that a start takes.
const natsStartTimeout = 10 * time.Second

// NATS is a NATS server.
type NATS struct{ server *server.Server }

// StartNATS starts a server that only this process can reach.
func StartNATS() (*NATS, error) {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true})
	if err != nil {
		return nil, fmt.Errorf("starting NATS: %w", err)
	}
	s.Start()
	if !s.ReadyForConnections(natsStartTimeout) {
		s.Shutdown()
		return nil, errors.New("starting NATS: it did not become ready")
	}
	return &NATS{server: s}, nil
}

// InProcess is the option that connects a client to this server.
func (n *NATS) InProcess() nats.Option { return nats.InProcessServer(n.server) }

// Close stops the server and waits for it.
func (n *NATS) Close() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}
