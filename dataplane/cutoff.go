package dataplane

import (
	"context"
	"time"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

// cutOffStep is little beside the seconds that it takes to find both links dead.
const cutOffStep = 500 * time.Millisecond

// evacuateWhenCutOff asks clients to move whenever the relay has neither the control plane nor NATS, until ctx ends.
// If it is the whole cluster that is down, no other relay can take them, and they play on here.
func (r *relay) evacuateWhenCutOff(ctx context.Context) {
	for wake.After(ctx, cutOffStep) {
		if !r.control.Attached() && !r.mesh.Up() {
			for _, s := range r.connections.sessions() {
				s.AskToMove()
			}
		}
	}
}
