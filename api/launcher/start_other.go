//go:build !windows

package launcher

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
)

func start(*exec.Cmd, Options) (*Game, error) {
	return nil, fmt.Errorf("%w: there is no hook for %s; run lanyard.exe, on Windows or under Wine",
		errors.ErrUnsupported, runtime.GOOS)
}
