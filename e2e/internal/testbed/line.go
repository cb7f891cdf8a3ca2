//go:build linux

package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A Line is a home's link to the internet, the same in both directions.
type Line struct {
	Megabits  int
	RoundTrip time.Duration
	// Buffer is the longest that a packet waits for the line. One that would wait longer is dropped.
	Buffer time.Duration
	// Congestion is the algorithm of TCP connections across it.
	Congestion string
}

// UseLine puts a line between the host and the relays.
func (h *Host) UseLine(t testing.TB, line Line) {
	t.Helper()
	name := fmt.Sprint("line", hostCount.Add(1))
	near, far := openTUN(t, name), openTUN(t, name+"far")
	must(t, run(exec.Command("ip", "-batch", "-"),
		fmt.Sprintf("link set %sfar netns %d name line", name, h.holder.Process.Pid),
		"link set "+name+" txqueuelen 10000 up",
		fmt.Sprintf("route add %s dev %s src %s congctl %s", h.IP, name, RelayIP, line.Congestion)))
	must(t, run(h.Command("ip", "-batch", "-"),
		"link set line txqueuelen 10000 up",
		fmt.Sprintf("route replace %s dev line src %s congctl %s", RelayIP, h.IP, line.Congestion)))
	var carrying sync.WaitGroup
	carrying.Go(func() { line.carry(near, far) })
	carrying.Go(func() { line.carry(far, near) })
	t.Cleanup(func() { near.Close(); far.Close(); carrying.Wait() })
}

func openTUN(t testing.TB, name string) *os.File {
	t.Helper()
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(t, err)
	request, err := unix.NewIfreq(name)
	must(t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	must(t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	return os.NewFile(uintptr(fd), name)
}

func (l Line) carry(from, to *os.File) {
	type packet struct {
		bytes [1500]byte
		size  int
		due   time.Time
	}
	spare, travelling := sync.Pool{New: func() any { return new(packet) }}, make(chan *packet, 1<<16)
	var delivering sync.WaitGroup
	defer delivering.Wait()
	defer close(travelling)
	delivering.Go(func() {
		for p := range travelling {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.bytes[:p.size]) // fails once the line is closed
			spare.Put(p)
		}
	})
	for freeAt := time.Now(); ; {
		p := spare.Get().(*packet)
		var err error
		if p.size, err = from.Read(p.bytes[:]); err != nil {
			return
		}
		now := time.Now()
		if wait := max(freeAt.Sub(now), 0); wait <= l.Buffer {
			freeAt = now.Add(wait + time.Duration(p.size*8)*time.Microsecond/time.Duration(l.Megabits))
			p.due = freeAt.Add(l.RoundTrip / 2)
			travelling <- p
		}
	}
}
