package dataplane

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/pairing"
	"github.com/lanyard-relay/lanyard/dataplane/internal/public"
	"github.com/lanyard-relay/lanyard/dataplane/internal/session"
)

// guests is the ways in for those who have no client. With no ports, they do nothing.
type guests struct {
	public *public.Ports
	pairs  *pairing.Pairs

	// Set by serveGuests, before any gateway can connect.
	ctx      context.Context
	gateways sync.WaitGroup
}

func (r *relay) setUpGuests() {
	r.guests.public = public.New(public.Config{Limits: r.cfg.guests, Drops: &r.drops, Log: r.log, Connect: r.connectGateway}, r.ports.public)
	r.guests.pairs = pairing.New(pairing.Config{
		Limits: r.cfg.pairLimits(), Self: r.id, Key: r.ports.pairKey, Drops: &r.drops, SendMesh: r.mesh.Send, SendUDP: r.ports.pair.Send,
	})
}

// serveGuests returns once ctx has ended and every gateway is gone.
func (r *relay) serveGuests(ctx context.Context) {
	r.guests.ctx = ctx
	defer r.guests.gateways.Wait()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	if socket := r.ports.pair; socket != nil {
		context.AfterFunc(ctx, socket.Close)
		tasks.Go(func() { socket.Receive(pairing.MaxDatagram, r.guests.pairs.FromUDP) })
		tasks.Go(func() { r.guests.pairs.Run(ctx) })
	}
	if len(r.ports.public) > 0 {
		r.guests.public.Run(ctx)
	}
}

func (r *relay) connectGateway(network lan.NetworkID) net.Conn {
	gateways, ours := net.Pipe()
	r.guests.gateways.Go(func() {
		defer ours.Close()
		if err := r.serveGateway(r.guests.ctx, network, ours); err != nil {
			r.log.Debug("a gateway was not admitted", "error", err)
		}
	})
	return gateways
}

// serveGateway is a handshake that needs no ticket, and the session after it.
func (r *relay) serveGateway(ctx context.Context, network lan.NetworkID, pipe net.Conn) error {
	conn := session.Conn{Socket: pipe, Frames: wire.NewFrameReader(pipe), Writer: pipe}
	kind, body, err := conn.Frames.Next(wire.MaxFrame)
	if err != nil {
		return err
	}
	message, _ := wire.Parse(kind, body) // which is our own client's
	req := r.joinRequest(conn, message.(wire.Hello))
	req.Gateway, req.Network = true, network[:]
	run, err := r.admitMember(ctx, conn, req)
	if reject, final := errors.AsType[wire.Reject](err); final {
		_, err = pipe.Write(wire.AppendFrame(nil, reject))
	} else if err == nil {
		run()
	}
	return err
}
