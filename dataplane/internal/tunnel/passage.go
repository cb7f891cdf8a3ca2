package tunnel

import (
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
)

const (
	// frameCost is charged for each segment that waits, beyond its bytes.
	frameCost = 128
	// mostCorrespondents is more than a client has streams.
	mostCorrespondents = 1024
	// quietSpell is longer than the ends of an open stream ever stay silent.
	quietSpell = 7 * time.Second
)

// Passage takes segments to and from a client that has its own ends. It knows nothing of their streams, and
// may drop any segment. Its lock is taken after the switch's.
type Passage struct {
	traffic Traffic

	hub    *Hub
	client Client
	self   lan.Peer
	member Member
	// searches counts the questions to all relays, for a departed peer that the member knew on an earlier connection.
	searches int // Handle's own

	mu     sync.Mutex
	lanes  map[streamKey]*lane
	turns  []*lane
	queued int
	// correspondents are those who have lately sent segments, as a departed client's table still needs answers.
	correspondents map[uint32]lan.Peer
	usedAt         time.Time
}

// lane is the frames of one stream that wait for the client. Lanes take turns, so a download delays no other stream.
type lane struct {
	key    streamKey
	frames [][]byte
}

// NewPassage returns a passage that gets no segments until it is started.
func (h *Hub) NewPassage(client Client) *Passage {
	return &Passage{hub: h, client: client, lanes: map[streamKey]*lane{}, correspondents: map[uint32]lan.Peer{}}
}

// Start lets peers' segments through. Leave must follow.
func (p *Passage) Start(self lan.Peer, member Member) {
	p.self, p.member = self, member
	p.hub.add(self.ID, p)
}

// Leave says that the connection is gone.
func (p *Passage) Leave() { p.hub.remove(p.self.ID, p) }

// Traffic is the client's own. It counts bytes that are sent again, too.
func (p *Passage) Traffic() *Traffic { return &p.traffic }

// Handle takes a frame from the client, and ignores those that are not about streams.
func (p *Passage) Handle(message wire.Message) {
	switch m := message.(type) {
	case wire.Segment:
		p.forward(m)
	case wire.StreamOpen:
		p.client.Send(wire.StreamReject{StreamID: m.StreamID, Reason: wire.StreamRefused})
	}
}

func (p *Passage) forward(s wire.Segment) {
	switch peer, found := p.find(s.StreamName); {
	case len(s.Data) > wire.MaxSegmentData:
		p.hub.drops.Add(drop.TooLarge, 1)
	case found:
		p.traffic.In.Add(uint64(len(s.Data)))
		p.hub.Traffic.In.Add(uint64(len(s.Data)))
		p.member.Tap(peer.Address, s)
		p.hub.post(p.self, peer, s)
	case s.PeerID == 0 && s.Opens():
		p.client.Send(s.Gone())
	case s.Ask && !s.Opens() && p.searches < mostCorrespondents:
		p.searches++
		s.Data = nil
		p.hub.post(p.self, lan.Peer{ID: uint64(s.PeerID), Home: mesh.Everyone}, s)
	default:
		p.hub.drops.Add(drop.NoSuchMember, 1)
	}
}

func (p *Passage) find(name wire.StreamName) (lan.Peer, bool) {
	peer, found := p.member.Find(name.Peer)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.usedAt = time.Now()
	if name.PeerID != 0 && (!found || uint32(peer.ID) != name.PeerID) {
		peer, found = p.correspondents[name.PeerID]
	}
	return peer, found
}

func (p *Passage) receive(from lan.Peer, s wire.Segment) {
	if !p.member.Learn(from) && s.Opens() {
		p.hub.post(p.self, from, s.Gone())
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.correspondents) == mostCorrespondents {
		clear(p.correspondents)
	}
	p.correspondents[uint32(from.ID)] = from
	key, room := streamKey{from.ID, s.StreamID}, p.hub.limits.Buffer
	l := p.lanes[key]
	if l != nil {
		room -= room / 8 // which is kept for streams that have nothing waiting
	}
	if p.queued >= room {
		p.hub.drops.Add(drop.ReaderBacklog, 1)
		return
	}
	if l == nil {
		l = &lane{key: key}
		p.lanes[key], p.turns = l, append(p.turns, l)
	}
	frame := wire.AppendFrame(make([]byte, 0, len(s.Data)+64), s)
	l.frames, p.queued = append(l.frames, frame), p.queued+len(frame)+frameCost
	p.traffic.Out.Add(uint64(len(s.Data)))
	p.hub.Traffic.Out.Add(uint64(len(s.Data)))
	p.client.Wake()
}

// AppendFrames appends frames for the client, a frame from each stream in turn, until b has size bytes.
func (p *Passage) AppendFrames(b []byte, size int) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.turns) > 0 && len(b) < size {
		l := p.turns[0]
		p.turns[0], p.turns = nil, p.turns[1:]
		b, p.queued = append(b, l.frames[0]...), p.queued-len(l.frames[0])-frameCost
		if l.frames[0], l.frames = nil, l.frames[1:]; len(l.frames) > 0 {
			p.turns = append(p.turns, l)
		} else {
			delete(p.lanes, l.key)
		}
	}
	return b
}

// Idle reports whether the client seems to have no streams.
func (p *Passage) Idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.usedAt) > quietSpell
}
