package udp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A run is packets of one size for one client, of which the last may be shorter. It goes through the kernel
// as one, and is cut up at the last moment. That is where most of the saving under load comes from.
const (
	runPackets = 64 // the most that every kernel with UDP_SEGMENT takes
	runBytes   = 60_000
	// runPacketSize fits any path. The kernel refuses a run whose packets do not.
	runPacketSize = 1232
)

// sender holds all that a send needs, so that it allocates nothing.
type sender struct {
	socket    *socket
	messages  []message
	envelopes []envelope
	vectors   []unix.Iovec

	// For sendmmsg, which is bound to them once.
	call   func(fd uintptr)
	unsent []message
	sent   int
	errno  unix.Errno
}

func newSender(socket *socket) *sender {
	s := &sender{socket: socket}
	s.call = func(fd uintptr) {
		var sent uintptr
		// With a full buffer it fails, as the caller may hold the switch's locks.
		sent, _, s.errno = unix.Syscall6(unix.SYS_SENDMMSG, fd, uintptr(unsafe.Pointer(&s.unsent[0])), uintptr(len(s.unsent)), unix.MSG_DONTWAIT, 0, 0)
		s.sent = max(int(sent), 0)
	}
	return s
}

// send takes packets that are in order for each client, and returns how many the kernel refused. A bad one costs no other.
func (s *sender) send(packets []departure) (failed int) {
	for inRuns := s.socket.segments.Load(); len(packets) > 0; {
		for s.unsent = s.compose(packets, inRuns); len(s.unsent) > 0; {
			if s.socket.raw.Control(s.call) != nil {
				return failed + len(packets)
			}
			for _, m := range s.unsent[:s.sent] {
				packets = packets[m.Iovlen:]
			}
			if s.unsent = s.unsent[s.sent:]; s.errno == 0 {
				continue
			}
			count := int(s.unsent[0].Iovlen)
			if count > 1 && s.errno != unix.EAGAIN {
				if inRuns = false; s.errno == unix.EIO { // the network card cannot do it
					s.socket.segments.Store(false)
				}
				break
			}
			packets, s.unsent, failed = packets[count:], s.unsent[1:], failed+count
		}
	}
	return failed
}

func (s *sender) compose(packets []departure, inRuns bool) []message {
	if len(s.vectors) < len(packets) {
		size := 2 * len(packets)
		s.messages, s.envelopes, s.vectors = make([]message, size), make([]envelope, size), make([]unix.Iovec, size)
	}
	for i := range packets {
		s.vectors[i] = vectorOf(packets[i].bytes)
	}
	messages := s.messages[:0]
	for vectors := s.vectors; len(packets) > 0; {
		first, e, count := &packets[0], &s.envelopes[len(messages)], 1
		if inRuns {
			count = runLength(packets)
		}
		e.name.set(first.remote)
		control := appendLocalAddress(e.controlBytes()[:0], first.local)
		if count > 1 {
			control = appendControl(control, unix.IPPROTO_UDP, unix.UDP_SEGMENT, uint16(len(first.bytes)))
		}
		messages = append(messages, e.header(vectors[:count], len(control)))
		packets, vectors = packets[count:], vectors[count:]
	}
	return messages
}

func runLength(packets []departure) int {
	first, count := &packets[0], 1
	size := len(first.bytes)
	for size <= runPacketSize && count < min(len(packets), runPackets, runBytes/size) && len(packets[count-1].bytes) == size {
		if next := &packets[count]; next.remote != first.remote || next.local != first.local || len(next.bytes) > size {
			break
		}
		count++
	}
	return count
}
