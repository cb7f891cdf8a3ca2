package lan

import "time"

// HandBack asks the home of each visitor, a member whose UDP alone passes through this relay, to deliver over
// TCP instead. From the first call on, the relay draws no visitor's path to itself, but still forwards what
// they send. A request may be lost, so call it again until it reports that no visitor is left.
//
// A visitor counts until its path is elsewhere and it has sent nothing for the given time.
func (s *Switch) HandBack(quiet time.Duration) (visitors int) {
	s.draining.Store(true)
	now := time.Now()
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, n := range s.networks {
		n.mu.Lock()
		for _, m := range n.members {
			endsHere := m.path.udpRelay == s.cfg.Self
			if m.Home == s.cfg.Self || !endsHere && now.Sub(m.visitedAt) >= quiet {
				continue
			}
			if visitors++; endsHere {
				m.reportLocked(false, now)
			}
		}
		n.mu.Unlock()
	}
	return visitors
}
