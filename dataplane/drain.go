package dataplane

import (
	"context"
	"time"
)

const (
	// drainStep is the time between two rounds of closing connections.
	drainStep = 100 * time.Millisecond
	// visitorQuiet is twice the time between our clients' UdpHellos.
	visitorQuiet = 2 * time.Second
	// visitorWait is more than the 15 s between a plain client's. One that still sends here will not stop.
	visitorWait = 20 * time.Second
)

// drain moves the relay's players elsewhere, and returns when that is done, or the time for it is up:
//
//  1. The relay turns unready, and hands those whose UDP alone it carries, and all who have the extensions, back to TCP.
//  2. After the delay, in which balancers stop choosing it, it takes no more connections, and no more guests.
//  3. A few at a time, so that the joins elsewhere are spread, it asks clients with the extensions to move, and
//     closes the other connections that have no streams.
//  4. It waits for the other connections' streams, for its guests, and for departed clients' last bytes.
func (r *relay) drain(ctx context.Context) {
	cfg := r.cfg.drain
	r.state.Store(draining)
	if cfg.timeout == 0 {
		return
	}
	r.log.Info("draining", "members", len(r.connections.sessions()), "timeout", cfg.timeout)
	ctx, cancel := context.WithTimeout(ctx, cfg.timeout)
	defer cancel()

	start, perStep := time.Now(), 0
	for tick := time.Tick(drainStep); ; {
		visitors := r.lan.HandBack(visitorQuiet)
		if time.Since(start) >= cfg.delay {
			if perStep == 0 {
				r.ports.tcp.Close()
				r.guests.public.Drain()
				perStep = r.connections.count()/int(max(cfg.spread/drainStep, 1)) + 1
			}
			if r.control.Attached() { // or else they could not join anywhere
				r.dismiss(perStep)
			}
			if r.connections.count() == 0 && r.streams.Count() == 0 && (visitors == 0 || time.Since(start) > visitorWait) {
				return
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
			r.log.Warn("the drain is cut short", "members", r.connections.count(), "streams", r.streams.Count())
			return
		}
	}
}

func (r *relay) dismiss(most int) {
	for _, s := range r.connections.sessions() {
		if most > 0 && s.Dismiss() {
			most--
		}
	}
}
