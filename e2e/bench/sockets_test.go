package bench

import (
	"context"
	"encoding/binary"
	"net/netip"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
	"github.com/lanyard-relay/lanyard/internal/load"
)

const payloadSize = 128

// An endpoint is a client's UDP socket, and its relay's way to pack a payload. It is outside Go's poller, so that
// one thread can keep a load's pace to the microsecond.
type endpoint struct {
	fd     int
	wrap   func(b, payload []byte) []byte
	unwrap func(packet []byte) []byte
}

func dialUDP(b testing.TB, port int) *endpoint {
	b.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(b, err)
	e := &endpoint{fd: fd}
	b.Cleanup(e.close)
	must(b, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 2<<20))
	must(b, unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, new(unix.NsecToTimeval(testbed.Patience.Nanoseconds()))))
	must(b, unix.Connect(fd, &unix.SockaddrInet4{Port: port, Addr: netip.MustParseAddr("127.0.0.1").As4()}))
	return e
}

func (e *endpoint) close() {
	unix.Close(e.fd)
	e.fd = -1
}

func (e *endpoint) send(b testing.TB, packet []byte) {
	b.Helper()
	_, err := unix.Write(e.fd, packet)
	must(b, err)
}

func (e *endpoint) ask(b testing.TB, packet []byte) []byte {
	b.Helper()
	e.send(b, packet)
	for answer := make([]byte, 1500); ; {
		if size, err := unix.Read(e.fd, answer); err != unix.EINTR {
			must(b, err)
			return answer[:size]
		}
	}
}

// A contender is a relay of some kind, and clients of it who each send to another.
type contender struct {
	name      string
	processes []*testbed.Process // whose CPU counts
	endpoints []*endpoint
}

func cpuOf(b testing.TB, processes []*testbed.Process) (total time.Duration) {
	for _, p := range processes {
		total += p.CPU(b)
	}
	return total
}

type outcome struct {
	*load.Datagrams
	cpu, took time.Duration
}

func (o outcome) microsecondsEach() float64 {
	return float64(o.cpu.Microseconds()) / float64(o.Delays.Count())
}

// carry runs a load for half a second. A rate of 0 is as much as can be sent.
func (c *contender) carry(b testing.TB, rate float64, burst int) outcome {
	b.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(b, unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0))
	defer func() { must(b, unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0)) }() // or the next relay would inherit it
	s := newSockets(b, c.endpoints, &load.Datagrams{Rate: rate, Burst: burst, Size: payloadSize})
	defer unix.Close(s.epoll)
	ctx, cancel := context.WithTimeout(b.Context(), time.Second/2)
	defer cancel()
	before, start := cpuOf(b, c.processes), time.Now()
	s.load.Send(ctx, s)
	for arrived := int64(-1); arrived < s.load.Delays.Count(); s.Wait(time.Now().Add(20 * time.Millisecond)) {
		arrived = s.load.Delays.Count()
	}
	o := outcome{s.load, cpuOf(b, c.processes) - before, time.Since(start)}
	if arrived := o.Delays.Count(); arrived == 0 || rate > 0 && arrived < o.Sent.Load()*99/100 {
		b.Fatalf("%s delivered %d of %d datagrams", c.name, arrived, o.Sent.Load())
	}
	return o
}

// sockets sleeps until a packet comes or a send is due, as real clients do.
type sockets struct {
	b         testing.TB
	endpoints []*endpoint
	load      *load.Datagrams
	epoll     int

	out, segmentSize []byte
	in               [64][256]byte
	vectors          [64]unix.Iovec
	messages         [64]struct {
		unix.Msghdr
		size uint32
	}
}

func newSockets(b testing.TB, endpoints []*endpoint, datagrams *load.Datagrams) *sockets {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	must(b, err)
	s := &sockets{b: b, endpoints: endpoints, load: datagrams, epoll: epoll, segmentSize: make([]byte, unix.CmsgSpace(2))}
	for i, e := range endpoints {
		must(b, unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, e.fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(i)}))
	}
	for i := range s.messages {
		s.vectors[i].Base, s.messages[i].Iov = &s.in[i][0], &s.vectors[i]
		s.vectors[i].SetLen(len(s.in[i]))
		s.messages[i].SetIovlen(1)
	}
	header := (*unix.Cmsghdr)(unsafe.Pointer(&s.segmentSize[0]))
	header.Level, header.Type = unix.IPPROTO_UDP, unix.UDP_SEGMENT
	header.SetLen(unix.CmsgLen(2))
	return s
}

func (s *sockets) Senders() int { return len(s.endpoints) }

// Send has the kernel cut a burst up, or one core could not overload a relay.
func (s *sockets) Send(sender int, payloads [][]byte) {
	e, control := s.endpoints[sender], []byte(nil)
	s.out = s.out[:0]
	for _, payload := range payloads {
		s.out = e.wrap(s.out, payload)
	}
	if len(payloads) > 1 {
		control = s.segmentSize
		binary.NativeEndian.PutUint16(control[unix.CmsgLen(0):], uint16(len(s.out)/len(payloads)))
	}
	if err := unix.Sendmsg(e.fd, s.out, control, nil, 0); err != nil {
		s.b.Fatal(err)
	}
}

func (s *sockets) Wait(until time.Time) {
	var events [64]unix.EpollEvent
	for more := true; more; more = time.Now().Before(until) {
		timeout := unix.NsecToTimespec(max(time.Until(until), 0).Nanoseconds())
		count, _, _ := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT2, uintptr(s.epoll),
			uintptr(unsafe.Pointer(&events)), uintptr(len(events)), uintptr(unsafe.Pointer(&timeout)), 0, 0)
		for _, event := range events[:max(int(count), 0)] {
			e := s.endpoints[event.Fd]
			count, _, _ := unix.RawSyscall6(unix.SYS_RECVMMSG, uintptr(e.fd), uintptr(unsafe.Pointer(&s.messages)), uintptr(len(s.messages)), unix.MSG_DONTWAIT, 0, 0)
			for i := range int(count) {
				s.load.Arrive(e.unwrap(s.in[i][:s.messages[i].size]))
			}
		}
	}
}
