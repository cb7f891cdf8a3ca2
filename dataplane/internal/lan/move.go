package lan

import "time"

// followLocked takes news of a member's home, from a roster or from any packet, if it is newer than what is known.
func (m *Member) followLocked(news Peer) {
	if news.Tenure <= m.Tenure {
		return
	}
	if m.Home == m.network.sw.cfg.Self {
		m.visitedAt = time.Now() // so that a drain waits for what other relays still send here
	}
	m.Home, m.Tenure = news.Home, news.Tenure
	if first := firstPath(m.Tenure); first.sequence > m.path.sequence {
		m.path = first
	}
	if m.client != nil {
		m.client.Moved()
		m.client = nil
	}
	if m.Home != m.network.sw.cfg.Self {
		m.dropEarlyLocked()
	}
	m.network.eachClientLocked(func(c Client) { c.PeerMoved(m.Peer) })
}
