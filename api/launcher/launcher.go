// Package launcher starts an unmodified game under Lanyard's hook, which puts it on a virtual LAN, and steers it
// while it runs.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/lanyard-relay/lanyard/internal/gamefiles"
)

// ErrNoServer means that there is neither a Server in the options nor a Config.yml that could name one.
var ErrNoServer = errors.New("no server is given, and there is no Config.yml to name one")

// treeVariable names the memory that a game's processes share. The first makes a name up if it is empty.
const treeVariable = "LANYARD_TREE"

// A tree is a game's processes: the first, and all that it has started.
type tree interface {
	// await returns when the last has ended, or ctx has. It may be called twice, and at once.
	await(ctx context.Context)
}

// A Launcher puts games under the hook. The zero value is ready to use.
type Launcher struct {
	// HookDir holds the hook's files. It defaults to the directory of the running program.
	HookDir string
	// Log, if set, gets the hook's messages, one line in each Write. A game's come from one goroutine, which also
	// brings its answers and events, so Write must neither block for long nor call the Game.
	Log io.Writer
	// Offline starts games with the hook in place but in no network, until [Game.Connect].
	Offline bool
}

// Start starts cmd, which may be a 32-bit or a 64-bit program, with the hook in place before its entry point runs.
// If the game loads the hook as a proxy DLL too, only one copy stays. Start adds to cmd's Env and SysProcAttr. Use the
// Game's Wait in place of cmd's.
//
// Start does not wait for the relay: the hook connects by itself, and the game runs even if it cannot. On a system
// that has no hook, the error is [errors.ErrUnsupported].
func (l Launcher) Start(cmd *exec.Cmd, options Options) (*Game, error) {
	dir, err := l.hookDir()
	if err != nil {
		return nil, err
	}
	if err := l.prepare(cmd, options, dir, filepath.Dir(programPath(cmd))); err != nil {
		return nil, err
	}
	return l.open(cmd.Wait, func(control string) (tree, error) { return start(cmd, dir, control) })
}

// StartWithProxy is like Start for a game that loads the hook by itself, as [HasProxy] tells. It injects nothing, and
// needs no HookDir.
func (l Launcher) StartWithProxy(cmd *exec.Cmd, options Options) (*Game, error) {
	if err := l.prepare(cmd, options, filepath.Dir(programPath(cmd))); err != nil {
		return nil, err
	}
	return l.open(cmd.Wait, func(control string) (tree, error) { return startAsItIs(cmd, control) })
}

// Attach takes charge of a Windows game that is running already, from any other launcher, and loads the hook if the
// game has none. The game stays in its network, if it has one, until [Game.Connect].
func (l Launcher) Attach(pid int) (*Game, error) {
	dir, err := l.hookDir()
	if err != nil {
		return nil, err
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return nil, fmt.Errorf("find process %d: %w", pid, err)
	}
	wait := func() error {
		state, err := process.Wait()
		if err == nil && !state.Success() {
			return &exec.ExitError{ProcessState: state}
		}
		return err
	}
	return l.open(wait, func(control string) (tree, error) { return attach(pid, dir, control) })
}

func (l Launcher) hookDir() (string, error) {
	if l.HookDir != "" {
		return filepath.Abs(l.HookDir)
	}
	return gamefiles.Home()
}

// prepare puts the options in cmd's environment. The hook that is to read them may be in any of hookDirs.
func (l Launcher) prepare(cmd *exec.Cmd, options Options, hookDirs ...string) error {
	if err := options.check(); err != nil {
		return err
	}
	if !l.Offline && options.Server == "" && gamefiles.FindConfig(hookDirs...) == "" {
		return ErrNoServer
	}
	cmd.Env = append(cmd.Environ(), options.environment()...)
	cmd.Env = append(cmd.Env, fmt.Sprint("LANYARD_ENABLED=", !l.Offline), "LANYARD_PORT=", controlVariable+"=", treeVariable+"=")
	return nil
}

// open makes a control channel, and has launch get a hook to connect to it.
func (l Launcher) open(waitForFirst func() error, launch func(control string) (tree, error)) (*Game, error) {
	game := &Game{news: newNews(), waitForFirst: waitForFirst}
	var err error
	if game.channel, err = listen(l.Log, game.news.publish); err != nil {
		return nil, fmt.Errorf("open the control channel: %w", err)
	}
	if game.tree, err = launch(game.channel.address()); err != nil {
		game.Close()
		return nil, err
	}
	go func() { // Close ends this, by way of the channel.
		game.tree.await(game.channel.closed)
		game.channel.linger()
		game.Close()
	}()
	return game, nil
}

func programPath(cmd *exec.Cmd) string {
	if filepath.IsAbs(cmd.Path) {
		return cmd.Path
	}
	return filepath.Join(cmd.Dir, cmd.Path)
}
