package udp

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
)

const (
	// packetsPerRead is as many as the kernel cuts out of one send.
	packetsPerRead = 64
	// stagger keeps the packets' first bytes from all wanting the same few lines of the processor's cache.
	stagger = 256
	// yieldEvery is under the 10 ms after which the runtime would take the reader's processor, and then poll for a while.
	yieldEvery = 8 * time.Millisecond
)

// receive hands over whatever has arrived, without waiting for more, until the socket is closed.
// The packets are valid until handle returns.
func (s *socket) receive(handle func([]arrival)) {
	var (
		buffers   = new([packetsPerRead][largestPacket + stagger]byte) // which take memory only as far as packets fill them
		messages  [packetsPerRead]message
		envelopes [packetsPerRead]envelope
		vectors   [packetsPerRead]unix.Iovec
		arrivals  [packetsPerRead]arrival
	)
	prime := func(i int) {
		vectors[i] = vectorOf(buffers[i][:])
		messages[i] = envelopes[i].header(vectors[i:i+1], len(envelopes[i].controlBytes()))
	}
	for i := range messages {
		prime(i)
	}
	defer holdProcessor()()
	_ = s.raw.Control(func(fd uintptr) { // fails if it is closed already
		for yieldedAt := time.Now(); ; {
			count, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, fd, uintptr(unsafe.Pointer(&messages)), packetsPerRead, unix.MSG_WAITFORONE, 0, 0)
			if s.closed.Load() {
				return
			} else if errno != 0 { // a signal, or something about one packet
				continue
			}
			for i := range int(count) {
				m, e := &messages[i], &envelopes[i]
				arrivals[i] = arrival{buffers[i][:m.size], lan.Route{Remote: e.name.get(), Local: localAddress(e.controlBytes()[:m.Controllen])}}
				prime(i)
			}
			if handle(arrivals[:count]); time.Since(yieldedAt) > yieldEvery {
				runtime.Gosched()
				yieldedAt = time.Now()
			}
		}
	})
}
