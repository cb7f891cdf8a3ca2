package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

// run keeps the client on one link after another until ctx ends, which the client sees to when it is over. A link that is
// ailing stays in use until the next is made, so several may be served at once.
func (c *Client) run(ctx context.Context, connector *connector, first *link) {
	defer close(c.done)
	var links sync.WaitGroup
	for l := first; l != nil; l = c.replace(ctx, connector) {
		links.Go(func() { l.serve(ctx) })
	}
	links.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.member.endLocked(errRelayLost)
}

// replace waits until the client needs a new link, and returns that, or nil once ctx has ended.
func (c *Client) replace(ctx context.Context, connector *connector) *link {
	wantsLinkLocked := func() bool { return c.link == nil || c.link.ailingLocked() }
	for {
		c.mu.Lock()
		err := await(ctx, &c.changed, wantsLinkLocked)
		c.mu.Unlock()
		if err != nil {
			return nil
		}
		a, err := connector.connect(ctx, func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return wantsLinkLocked()
		})
		if err == nil {
			return c.attach(a)
		} else if !errors.Is(err, errUnwanted) {
			c.mu.Lock()
			c.endLocked(err)
			c.stop(err)
			c.mu.Unlock()
		}
	}
}

// attach makes a new connection the client's link.
func (c *Client) attach(a admission) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != nil {
		c.link.retireLocked()
	}
	if c.member == nil || !c.member.resumedBy(a) {
		if c.member != nil {
			c.member.endLocked(errRelayLost)
		}
		c.member = newMembership(c)
	}
	c.link = newLink(c, a)
	c.member.attachLocked(a)
	if c.ended == nil {
		c.state = connectedState(a)
		c.changed.Broadcast()
	}
	return c.link
}

// detachLocked forgets the client's link, which has been lost.
func (c *Client) detachLocked() {
	l := c.link
	c.link = nil
	c.member.detachLocked()
	switch {
	case isReject(l.lost):
		c.endLocked(l.lost)
		c.member.endLocked(errRelayLost)
	case c.ended == nil:
		c.disconnectLocked(Reconnecting, l.lost)
	}
	if c.ended != nil && !l.left() && !c.member.unfinishedLocked() {
		c.untidy = cmp.Or(c.untidy, l.lost)
	}
	c.changed.Broadcast()
	c.stopIfOverLocked()
}

// stopIfOverLocked ends run once a client that has ended has no Leave to send, and no streams to resume for.
func (c *Client) stopIfOverLocked() {
	if c.ended != nil && c.link == nil && !c.member.unfinishedLocked() {
		c.stop(c.ended)
	}
}
