//go:build linux

package testbed

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// CPU returns the time for which all of the process's threads have run, in the kernel too.
func (p *Process) CPU(t testing.TB) time.Duration {
	t.Helper()
	var used unix.Timespec
	must(t, unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &used)) // as clock_getcpuclockid makes it
	return time.Duration(used.Nano())
}

// Memory returns the bytes that the process has resident.
func (p *Process) Memory(t testing.TB) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	must(t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return kilobytes << 10
}

var allCores = func() (set unix.CPUSet) {
	_ = unix.SchedGetaffinity(0, &set) // Pin then finds no core
	return set
}()

// Pin confines this process, and so whatever it starts from now on, to the nth of its cores until the test ends.
func Pin(t testing.TB, nth int) {
	t.Helper()
	for core, seen := 0, 0; seen < allCores.Count(); core++ {
		if !allCores.IsSet(core) {
			continue
		}
		if seen++; seen > nth {
			var one unix.CPUSet
			one.Set(core)
			confine(t, &one)
			t.Cleanup(func() { confine(t, &allCores) })
			return
		}
	}
	t.Fatalf("this needs %d cores, and has %d", nth+1, allCores.Count())
}

func confine(t testing.TB, cores *unix.CPUSet) {
	t.Helper()
	threads, err := os.ReadDir("/proc/self/task")
	must(t, err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		must(t, unix.SchedSetaffinity(id, cores))
	}
}
