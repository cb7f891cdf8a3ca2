package launcher

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/lanyard-relay/lanyard/internal/gamefiles"
)

// start has the loader load the hook. It is named bare, with both of its folders on the search path, so that each of
// the game's processes gets the one of its own bitness.
func start(cmd *exec.Cmd, hookDir, control string) (tree, error) {
	if bits := gamefiles.WindowsBits(programPath(cmd)); bits != 0 {
		return startUnderWine(cmd, bits, hookDir, control)
	}
	if cmd.Err != nil {
		return nil, fmt.Errorf("start the game: %w", cmd.Err)
	}
	if err := gamefiles.CheckPreloadable(programPath(cmd), hookDir); err != nil {
		return nil, err
	}
	extend(cmd, "LD_PRELOAD", gamefiles.Library)
	extend(cmd, "LD_LIBRARY_PATH", filepath.Join(hookDir, "linux64")+":"+filepath.Join(hookDir, "linux32"))
	return startAsItIs(cmd, control)
}

func startAsItIs(cmd *exec.Cmd, control string) (tree, error) {
	processes := newLinuxTree()
	cmd.Env = append(cmd.Env, controlVariable+"="+control, processes.variable())
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the game: %w", err)
	}
	return processes, nil
}

// extend adds to a list in cmd's environment, and keeps what is there, such as Steam's overlay.
func extend(cmd *exec.Cmd, variable, item string) {
	for _, setting := range cmd.Environ() {
		if list, found := strings.CutPrefix(setting, variable+"="); found && list != "" {
			item = list + ":" + item
		}
	}
	cmd.Env = append(cmd.Env, variable+"="+item)
}

func attach(int, string, string) (tree, error) {
	return nil, fmt.Errorf("%w: on Linux the hook can be loaded only as a game starts", errors.ErrUnsupported)
}
