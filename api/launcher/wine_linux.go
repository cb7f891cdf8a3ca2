package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/lanyard-relay/lanyard/internal/gamefiles"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

// startUnderWine makes cmd run the injector, which starts the game, lasts as long as any of its processes, and exits
// with the first one's status.
func startUnderWine(cmd *exec.Cmd, bits int, hookDir, control string) (tree, error) {
	game, err := filepath.Abs(programPath(cmd))
	if err != nil {
		return nil, fmt.Errorf("find the game: %w", err)
	}
	wine, err := exec.LookPath(cmp.Or(lastValue(cmd.Env, "WINE"), "wine"))
	if err != nil {
		return nil, fmt.Errorf("%s is a Windows program: install Wine, or set WINE to its path: %w", game, err)
	}
	injector, _, err := gamefiles.Injector(hookDir, bits)
	if err != nil {
		return nil, fmt.Errorf("%w, and a Windows game needs it", err)
	}
	bootWine(wine, cmd.Env)
	cmd.Path, cmd.Err = wine, nil
	cmd.Args = append([]string{wine, injector, "run", game}, cmd.Args[min(1, len(cmd.Args)):]...)
	cmd.Env = append(cmd.Env, controlVariable+"="+control, treeVariable+"="+rand.Text())
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start Wine: %w", err)
	}
	return wineTree(cmd.Process.Pid), nil
}

func lastValue(environment []string, variable string) (value string) {
	for _, setting := range environment {
		if text, found := strings.CutPrefix(setting, variable+"="); found {
			value = text
		}
	}
	return value
}

// bootWine has Wine start its server and services now. They outlive the game, and would otherwise keep its ticket in
// their environment and its output open.
func bootWine(wine string, environment []string) {
	boot := exec.Command(wine, "cmd", "/c", "exit")
	boot.Env = slices.DeleteFunc(slices.Clone(environment), func(setting string) bool {
		return strings.HasPrefix(setting, "LANYARD_")
	})
	_ = boot.Run() // Whatever is wrong, Wine says so again when it is given the game.
}

// A wineTree is the injector's process.
type wineTree int

// await leaves the process for cmd.Wait to reap.
func (t wineTree) await(ctx context.Context) {
	for {
		var exit unix.Siginfo
		err := unix.Waitid(unix.P_PID, int(t), &exit, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		if err != nil || exit.Signo != 0 || !wake.After(ctx, settleTime) {
			return
		}
	}
}
