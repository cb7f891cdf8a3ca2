package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/pflag"
)

// StartupFlag adds the flag for how long a program waits for the services that it depends on.
func StartupFlag(flags *pflag.FlagSet) *time.Duration {
	timeout := new(time.Duration)
	flags.Var(Duration(timeout, 10*time.Second, time.Millisecond), "startup-timeout", "how long to wait for other services at the start")
	return timeout
}

// Retry calls f until it succeeds or ctx ends, and returns the last error that ctx did not cause.
func Retry(ctx context.Context, f func() error) (last error) {
	for {
		err := f()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Listen opens the TCP port that a flag names.
func Listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (--%s): %w", address, flag, errors.Unwrap(err))
	}
	return listener, nil
}

// HostName is the machine's name, which in Kubernetes is the pod's.
func HostName() string {
	if name, err := os.Hostname(); err == nil {
		return name
	}
	return "localhost"
}
