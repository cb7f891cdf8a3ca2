// Package drop names and counts the reasons for which a relay discards a packet.
package drop

import (
	"iter"
	"sync/atomic"
)

// Reason is why a packet was discarded.
type Reason uint8

// The reasons, in the order in which a packet meets them.
const (
	SocketOverrun Reason = iota // UDP came faster than the relay read it, and the kernel dropped it; counted on Linux
	Malformed                   // it could not be decoded
	BadToken                    // UDP whose token does not fit its client id
	UnknownClient               // UDP from a client that no relay has
	NotSealed                   // UDP in the clear for a member that encrypts
	BadSeal                     // sealed UDP that was altered, or has the wrong key
	Replayed                    // sealed UDP that has come before
	UnknownPath                 // sealed UDP on another relay's path, which could be a replay
	Incomplete                  // some of a datagram's fragments did not come
	TooLarge                    // the payload is over the limit
	PacketRate                  // the sender is over its rate of datagrams, or of other UDP packets
	BroadcastRate               // the sender is over its rate of broadcasts
	ByteRate                    // the sender is over its rate of bytes
	NotExposed                  // it came to a public port that has no member behind it; counts connections too, as do the next two
	TooManyGuests               // the public port or the relay has no room for its sender
	NoGateway                   // the relay is draining, or could not join the member's network
	NotPaired                   // it came to the pairing port from a flow that has no partner, and did not get it one
	TooManyPairs                // there was no room for its flow, or a flow that was waiting had to give way
	StaleSender                 // the sender has left, or lost its address to a newer member
	NoSuchMember                // nobody has the address that it was sent to
	MeshBacklog                 // NATS did not take it in time
	MeshDown                    // there was no connection to NATS
	MeshOverrun                 // this relay read too slowly from NATS; counts messages, not packets
	MeshStale                   // it took too long to come from another relay
	ReaderBacklog               // too much was already waiting for the reader
	ReaderStale                 // it waited too long for the reader
	SendFailed                  // the kernel refused to send it
	reasons
)

var names = [reasons]string{
	SocketOverrun: "socket_overrun", Malformed: "malformed", BadToken: "bad_token", UnknownClient: "unknown_client", TooLarge: "too_large",
	NotSealed: "not_sealed", BadSeal: "bad_seal", Replayed: "replayed", UnknownPath: "unknown_path", Incomplete: "incomplete",
	PacketRate: "packet_rate", BroadcastRate: "broadcast_rate", ByteRate: "byte_rate",
	NotExposed: "not_exposed", TooManyGuests: "too_many_guests", NoGateway: "no_gateway", NotPaired: "not_paired", TooManyPairs: "too_many_pairs",
	StaleSender: "stale_sender", NoSuchMember: "no_such_member",
	MeshBacklog: "mesh_backlog", MeshDown: "mesh_down", MeshOverrun: "mesh_overrun", MeshStale: "mesh_stale",
	ReaderBacklog: "reader_backlog", ReaderStale: "reader_stale", SendFailed: "send_failed",
}

func (r Reason) String() string { return names[r] }

// Counters is one relay's drops since it started.
type Counters struct{ counts [reasons]atomic.Uint64 }

// Add counts n drops.
func (c *Counters) Add(r Reason, n int) {
	if n > 0 { // so that cores do not contend for a counter that stays as it is
		c.counts[r].Add(uint64(n))
	}
}

// Count returns the drops for one reason.
func (c *Counters) Count(r Reason) uint64 { return c.counts[r].Load() }

// All yields every reason and its count.
func (c *Counters) All() iter.Seq2[Reason, uint64] {
	return func(yield func(Reason, uint64) bool) {
		for r := range reasons {
			if !yield(r, c.Count(r)) {
				return
			}
		}
	}
}
