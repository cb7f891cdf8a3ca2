//go:build linux

package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// insideVariable marks the copy of the test binary that runs in the private namespace.
const insideVariable = "TESTBED_INSIDE"

// Main runs the tests in a private network namespace that has loopback and no route out, and exits with their
// status. Games call master servers, and a hook that failed to load would send to virtual addresses for real.
// A user namespace makes this possible without root.
func Main(m *testing.M) {
	var err error
	if os.Getenv(insideVariable) == "" {
		err = rerunInside()
	} else if err = prepareNetwork(); err == nil {
		os.Exit(m.Run())
	}
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed: cannot make a private network (are user namespaces allowed?):", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func rerunInside() error {
	runtime.LockOSThread() // Pdeathsig follows the thread, not the process.
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = os.Args[0]
	// Debian leaves ip and nft off an ordinary user's path.
	cmd.Env = append(os.Environ(), insideVariable+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	return cmd.Run()
}

func prepareNetwork() error {
	// A new namespace may inherit forwarding, which would let hosts reach each other.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("0"), 0); err != nil {
		return err
	}
	return run(exec.Command("ip", "-batch", "-"), "link set lo up", "address add "+RelayIP+"/32 dev lo")
}

// run runs cmd to its end with the given lines as its input. Its error holds the output.
func run(cmd *exec.Cmd, input ...string) error {
	cmd.Stdin = strings.NewReader(strings.Join(input, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s: %s", cmd, err.Error(), output)
	}
	return nil
}
