//go:build linux

package testbed

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for what should happen at once. It is only ever reached by a failure.
const Patience = 30 * time.Second

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../../..")
}

// Bin is the path of something that `make build` or `make hook` has built.
func Bin(name string) string { return filepath.Join(Root(), "bin", name) }

// program finds a server. `make test` points TESTBED_SERVERS at builds with the race detector.
func program(name string) string {
	if name == "etcd" || name == "nats-server" {
		return filepath.Join(Root(), "build/services", name)
	}
	if filepath.IsAbs(name) {
		return name
	}
	if name == "lanyard" {
		return Bin(name)
	}
	return filepath.Join(Root(), cmp.Or(os.Getenv("TESTBED_SERVERS"), "bin"), name)
}

var lastPort atomic.Int32

// FreePort returns a port that nothing else in the private network will use: the kernel picks only higher ones.
func FreePort() int { return FreePorts(1) }

// FreePorts returns the first of several such ports in a row.
func FreePorts(count int32) int { return 20001 + int(lastPort.Add(count)-count) }

// Eventually waits for a condition that no event announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// Output is what a process has printed so far.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Process is a running program. It is stopped when its test ends.
type Process struct {
	Stdout, Stderr Output

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts one of Lanyard's programs, etcd, nats-server, or any other by its full path. Arguments like NAME=VALUE before the first
// flag or command are put in its environment.
func Start(t testing.TB, name string, args ...string) *Process {
	t.Helper()
	env := append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	for len(args) > 0 && strings.Contains(args[0], "=") && !strings.HasPrefix(args[0], "-") {
		env, args = append(env, args[0]), args[1:]
	}
	p := &Process{cmd: exec.Command(program(name), args...), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env, &p.Stdout, &p.Stderr
	// Pdeathsig follows the thread, not the process. So no goroutine of a test may end while it is locked to one.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		t.Fatalf("%v (run `make test`, which builds it)", err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the status is in ProcessState
	}()
	t.Cleanup(func() {
		p.Stop(t)
		log := p.Stderr.String()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "\ngoroutine ") {
			t.Errorf("%s raced or crashed:\n%s", name, log)
		} else if t.Failed() && strings.HasPrefix(name, "lanyard") {
			t.Logf("the end of %s's log:\n%s", name, log[max(0, len(log)-4000):])
		}
	})
	return p
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Kill ends the process without warning.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end, and returns its exit status.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	return p.Wait(t)
}

// Wait returns the exit status.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		t.Errorf("%s did not exit", p.cmd.Path)
		p.Signal(syscall.SIGQUIT) // which makes it print where it is stuck
		<-p.exited
	}
	return p.cmd.ProcessState.ExitCode()
}

// Await waits until one of the process's outputs matches a pattern, and returns the pattern's groups.
func (p *Process) Await(t testing.TB, output *Output, pattern string) (groups []string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	Eventually(t, p.cmd.Path+" to print "+pattern, func() bool {
		if p.hasExited() && !re.MatchString(output.String()) {
			t.Fatalf("%s exited without printing %s:\n%s", p.cmd.Path, pattern, p.Stderr.String())
		}
		groups = re.FindStringSubmatch(output.String())
		return groups != nil
	})
	return groups[1:]
}
