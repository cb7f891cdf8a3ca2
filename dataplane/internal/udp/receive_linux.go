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
	const stride = largestPacket + stagger
	buffers, free := sparseMemory(packetsPerRead * stride)
	defer free()
	var (
		messages  [packetsPerRead]message
		envelopes [packetsPerRead]envelope
		vectors   [packetsPerRead]unix.Iovec
		arrivals  [packetsPerRead]arrival
	)
	prime := func(i int) {
		vectors[i] = vectorOf(buffers[i*stride:][:stride])
		messages[i] = envelopes[i].header(vectors[i:i+1], len(envelopes[i].controlBytes()))
	}
	for i := range messages {
		prime(i)
	}
	defer holdProcessor()()
	_ = s.raw.Control(func(fd uintptr) { // fails if it is closed already
		for yieldedAt := time.Now(); ; {
			count, errno := s.read(fd, messages[:])
			if s.closed.Load() {
				return
			} else if errno != 0 { // a signal, or something about one packet
				continue
			}
			for i := range count {
				m, e := &messages[i], &envelopes[i]
				arrivals[i] = arrival{buffers[i*stride:][:m.size], lan.Route{Remote: e.name.get(), Local: localAddress(e.controlBytes()[:m.Controllen])}}
				prime(i)
			}
			if handle(arrivals[:count]); time.Since(yieldedAt) > yieldEvery {
				runtime.Gosched()
				yieldedAt = time.Now()
			}
		}
	})
}

// read waits for at least one packet. Some sandboxes refuse the call that takes many.
func (s *socket) read(fd uintptr, messages []message) (count int, _ unix.Errno) {
	if s.readsSingly {
		size, _, errno := unix.Syscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&messages[0])), 0)
		messages[0].size = uint32(size)
		return 1, errno
	}
	n, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, fd, uintptr(unsafe.Pointer(&messages[0])), uintptr(len(messages)), unix.MSG_WAITFORONE, 0, 0)
	s.readsSingly = errno == unix.EINVAL || errno == unix.ENOSYS || errno == unix.EPERM
	return int(n), errno
}

// sparseMemory is kept from the collector, which would count all of it and not only the pages that packets have filled.
func sparseMemory(size int) (_ []byte, free func()) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return make([]byte, size), func() {}
	}
	return memory, func() { _ = unix.Munmap(memory) } // which fails only for memory that is not mapped
}
