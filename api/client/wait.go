package client

import (
	"context"
	"sync"
	"time"
)

// A deadline wakes the waiters on a condition at a time that may be moved while they wait.
// The condition's lock guards it.
type deadline struct {
	at    time.Time
	timer *time.Timer
}

// set moves the deadline. The zero time means never.
func (d *deadline) set(at time.Time, waiters *sync.Cond) {
	if d.timer != nil {
		d.timer.Stop()
	}
	d.at = at
	switch {
	case at.IsZero():
	case d.timer == nil:
		d.timer = time.AfterFunc(time.Until(at), func() { wake(waiters) })
	default:
		d.timer.Reset(time.Until(at))
	}
}

// clear lets go of the timer, which would otherwise keep its socket in memory until it fires.
func (d *deadline) clear() { d.set(time.Time{}, nil) }

func (d *deadline) passed() bool {
	return !d.at.IsZero() && time.Until(d.at) <= 0
}

// await waits on a condition, whose lock the caller holds, until ready is true or ctx ends.
func await(ctx context.Context, waiters *sync.Cond, ready func() bool) error {
	defer context.AfterFunc(ctx, func() { wake(waiters) })()
	for ctx.Err() == nil {
		if ready() {
			return nil
		}
		waiters.Wait()
	}
	return ctx.Err()
}

// wake takes the lock so that it cannot fall between a waiter's check and its wait.
func wake(waiters *sync.Cond) {
	waiters.L.Lock()
	defer waiters.L.Unlock()
	waiters.Broadcast()
}

// sleep waits for d, and reports whether ctx outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
