package dataplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/session"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// joinTimeout is under the 10 s for which clients wait for a Welcome.
const joinTimeout = 9 * time.Second

// extensionsRoom is for a Hello's last fields. They do not count towards its limit, or one that joins might be too large to resume.
const extensionsRoom = 9 + 255 + 1 + 5*wire.MaxPublicPorts

var errRelayFull = errors.New("the relay is full (--max-players)")

// refusal is the control plane's Reject, with the names that a genuine ticket gave.
type refusal struct {
	wire.Reject
	network, player string
}

func (r refusal) Unwrap() error { return r.Reject }

// admit takes a connection through its Hello. It returns the member's session, or closes the connection and returns nil.
func (r *relay) admit(ctx context.Context, h *handshake) (run func()) {
	defer r.handshakes.end(h)
	defer context.AfterFunc(ctx, func() { h.conn.Close() })()
	from := h.conn.RemoteAddr()

	conn, hello, err := r.greet(h.conn)
	greeted := err == nil
	if greeted {
		r.handshakes.greeted(h)
		if run, err = r.admitMember(ctx, conn, r.joinRequest(conn, hello)); err == nil {
			return run
		}
	}
	defer h.conn.Close()
	named, _ := errors.AsType[refusal](err)
	who := visitor{network: cmp.Or(named.network, hello.Network), player: cmp.Or(named.player, hello.Player), from: from}
	switch reject, final := errors.AsType[wire.Reject](err); {
	case final:
		r.joins[joinResult(err)].Add(1)
		r.events.add(clusterv1.EventKind_EVENT_KIND_REFUSED, who, reject.Message)
		r.log.Info("player refused", "from", from, "code", reject.Code, "reason", reject.Message)
		if _, err := conn.Writer.Write(wire.AppendFrame(nil, reject)); err == nil {
			r.handshakes.rejected(h)
			session.HangUp(h.conn)
		}
	case !greeted:
		r.log.Debug("connection closed before its Hello", "from", from, "error", err)
	case ctx.Err() == nil:
		r.joins[joinResult(err)].Add(1)
		r.events.add(clusterv1.EventKind_EVENT_KIND_REFUSED, who, "for now: "+err.Error())
		r.log.Warn("join failed; the client will try again", "from", from, "error", err)
	}
	return nil
}

// greet returns a wire.Reject for a Hello that is wrong, and another error for what is no Hello at all.
func (r *relay) greet(tcp *net.TCPConn) (conn session.Conn, hello wire.Hello, err error) {
	if err = tcp.SetDeadline(time.Now().Add(r.cfg.helloTimeout)); err == nil {
		conn, err = r.open(tcp)
	}
	if err == nil {
		hello, err = r.readHello(conn.Frames)
	}
	if err == nil && r.cfg.requireEncryption && !conn.Encrypted {
		err = wire.Reject{Code: wire.RejectUnauthorized, Message: "this server takes only players who encrypt; ask its operator for the fingerprint"}
	}
	return conn, hello, cmp.Or(err, tcp.SetDeadline(time.Time{}))
}

func (r *relay) readHello(frames *wire.FrameReader) (wire.Hello, error) {
	kind, body, err := frames.Next(r.cfg.maxHello + extensionsRoom)
	switch {
	case kind != wire.TypeHello:
		return wire.Hello{}, cmp.Or(err, fmt.Errorf("the first frame has type %#02x", uint8(kind)))
	case errors.Is(err, wire.ErrFrameTooLarge):
		return wire.Hello{}, r.helloTooLarge()
	case err != nil:
		return wire.Hello{}, wire.Reject{Code: wire.RejectBadRequest, Message: "Hello: " + err.Error()}
	case len(body) > 0 && body[0] != wire.Version: // another version's Hello may have other fields
		return wire.Hello{}, wire.Reject{
			Code: wire.RejectProtocol, Message: fmt.Sprintf("this relay speaks version %d, not %d", wire.Version, body[0]),
		}
	}
	message, err := wire.Parse(kind, body)
	if err != nil {
		return wire.Hello{}, wire.Reject{Code: wire.RejectBadRequest, Message: "the Hello is cut off"}
	}
	hello := message.(wire.Hello)
	plain := hello
	if plain.Extended = false; len(wire.Append(nil, plain)) > r.cfg.maxHello {
		return wire.Hello{}, r.helloTooLarge()
	}
	return hello, nil
}

func (r *relay) helloTooLarge() error {
	return wire.Reject{Code: wire.RejectBadRequest, Message: fmt.Sprintf("the Hello is too large; the limit is %d bytes", r.cfg.maxHello)}
}

func (r *relay) admitMember(ctx context.Context, conn session.Conn, req *clusterv1.JoinRequest) (run func(), _ error) {
	c := r.connections.add(req.Gateway)
	if c == nil {
		return nil, errRelayFull
	}
	req.Connection = c.number
	admission, err := r.join(ctx, req)
	if err != nil {
		r.connections.remove(c, err)
		return nil, err
	}
	s := session.New(ctx, &r.sessions, conn, admission, r.greeting(admission)...)
	r.connections.admit(c, admission, s)

	member, event, kind, result := admission.Member, "member joined", clusterv1.EventKind_EVENT_KIND_JOINED, joinResult(nil)
	if member.Tenure > 1 {
		event, kind, result = "member resumed", clusterv1.EventKind_EVENT_KIND_RESUMED, "resumed"
	}
	who := visitor{admission.Network, member.Name, wire.Addr(member.Address).String(), conn.Socket.RemoteAddr()}
	r.events.add(kind, who, "")
	r.joins[result].Add(1)
	log := r.log.With("member", uint32(member.Id), "address", wire.Addr(member.Address), "player", member.Name)
	log.Info(event, "network", admission.Network, "from", conn.Socket.RemoteAddr(), "encrypted", conn.Encrypted)

	return func() {
		defer context.AfterFunc(ctx, func() { conn.Socket.Close() })()
		reason, event, kind := s.Run(), "member left", clusterv1.EventKind_EVENT_KIND_LEFT
		if r.connections.remove(c, reason); member.Tenure > 0 && !session.Final(reason) {
			if event = "member's connection ended"; !session.Evicted(reason) {
				kind = clusterv1.EventKind_EVENT_KIND_INTERRUPTED
			}
		}
		r.events.add(kind, who, reason.Error())
		log.Info(event, "reason", reason)
	}, nil
}

func (r *relay) joinRequest(conn session.Conn, hello wire.Hello) *clusterv1.JoinRequest {
	req := &clusterv1.JoinRequest{
		Relay: uint64(r.id), Encrypted: conn.Encrypted,
		Network: []byte(hello.Network), Ticket: []byte(hello.Ticket), Player: []byte(hello.Player), Address: uint32(hello.Address),
	}
	if !r.cfg.noExtensions {
		req.Extended, req.Secret = hello.Extended, []byte(hello.Secret)
	}
	if req.Extended {
		req.PublicPorts = clusterv1.PublicPortsFrom(hello.PublicPorts)
		req.FirstPublicPort, req.LastPublicPort = uint32(r.cfg.publicPorts.first), uint32(r.cfg.publicPorts.last)
	}
	return req
}

func (r *relay) join(ctx context.Context, req *clusterv1.JoinRequest) (_ *clusterv1.Admission, err error) {
	ctx, span := r.tracer.Start(ctx, "join", trace.WithSpanKind(trace.SpanKindServer))
	defer func() {
		result := joinResult(err)
		if span.SetAttributes(attribute.String("lanyard.join.result", result)); result == "failed" {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}()
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	resp, err := r.control.Join(ctx, req)
	if err != nil {
		return nil, err
	}
	if no := resp.GetRefusal(); no != nil {
		return nil, refusal{wire.Reject{Code: wire.RejectCode(no.Code), Message: no.Message}, no.Network, no.Player}
	}
	if resp.GetAdmission().GetMember() == nil {
		return nil, errors.New("the control plane neither admitted nor refused the client")
	}
	return resp.GetAdmission(), nil
}

// greeting is the first frames for a client that has been admitted.
func (r *relay) greeting(admission *clusterv1.Admission) []wire.Message {
	member, id := admission.Member, uint32(admission.Member.Id)
	welcome := wire.Welcome{
		ClientID: id, UDPToken: r.tokens.For(id),
		Address: wire.Addr(member.Address), Netmask: wire.Addr(member.Netmask), IPXNetwork: admission.IpxNetwork,
	}
	if r.edge != nil && (member.Tenure > 0 || !member.Encrypted) { // a plain client cannot seal
		welcome.UDPPort = cmp.Or(r.cfg.publicUDPPort, r.ports.udpPort())
	}
	if member.Tenure == 0 {
		return []wire.Message{welcome}
	}
	extensions := wire.Extensions{
		MaxStreams: uint32(r.cfg.streams.Streams), Secret: string(admission.Secret), PublicPorts: clusterv1.WirePorts(admission.PublicPorts...),
	}
	if member.Encrypted {
		extensions.UDPKey = string(r.tokens.KeyFor(id))
	}
	return []wire.Message{welcome, extensions}
}
