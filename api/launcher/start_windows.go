package launcher

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/lanyard-relay/lanyard/internal/gamefiles"
)

// start has the game load the hook on a thread of its own, before it runs.
func start(cmd *exec.Cmd, hookDir, control string) (tree, error) {
	return startInJob(cmd, func(pid int) error {
		if err := inject(pid, hookDir, control); err != nil {
			return fmt.Errorf("load the hook into %s: %w", cmd.Path, err)
		}
		return nil
	})
}

func startAsItIs(cmd *exec.Cmd, control string) (tree, error) {
	cmd.Env = append(cmd.Env, controlVariable+"="+control)
	return startInJob(cmd, func(int) error { return nil })
}

func attach(pid int, hookDir, control string) (tree, error) {
	processes, err := newJob(pid)
	if err != nil {
		return nil, err
	}
	return processes, inject(pid, hookDir, control)
}

// startInJob creates the game suspended, so that no child of it can be missed, and calls prepare before it may run.
func startInJob(cmd *exec.Cmd, prepare func(pid int) error) (tree, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	cmd.Env = append(cmd.Env, treeVariable+"="+rand.Text())
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the game: %w", err)
	}
	processes, err := newJob(cmd.Process.Pid)
	if err == nil {
		err = prepareAndResume(cmd.Process.Pid, prepare)
	}
	if err != nil {
		_ = cmd.Process.Kill() // It may have ended already.
		_ = cmd.Wait()
		return nil, err
	}
	return processes, nil
}

func prepareAndResume(pid int, prepare func(pid int) error) error {
	thread, err := openOnlyThread(uint32(pid))
	if err != nil {
		return fmt.Errorf("open the game's main thread: %w", err)
	}
	defer windows.Close(thread)
	if err := prepare(pid); err != nil {
		return err
	}
	if _, err := windows.ResumeThread(thread); err != nil {
		return fmt.Errorf("resume the game: %w", err)
	}
	return nil
}

// inject runs the injector of the game's bitness. Doing so even when that is our own leaves one path to get right.
func inject(pid int, dir, control string) error {
	bits, err := bitness(uint32(pid))
	if err != nil {
		return fmt.Errorf("tell its bitness: %w", err)
	}
	injector, dll, err := gamefiles.Injector(dir, bits)
	if err != nil {
		return err
	}
	cmd := exec.Command(injector, strconv.Itoa(pid), dll)
	cmd.Env = append(cmd.Environ(), controlVariable+"="+control)
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	if output, err := cmd.CombinedOutput(); err != nil {
		// Not wrapped, or callers could take the injector's exit status for the game's.
		return errors.New(cmp.Or(strings.TrimSpace(string(output)), injector+": "+err.Error()))
	}
	return nil
}

// bitness asks the process and not its file, since a .NET program's header does not tell.
func bitness(pid uint32) (int, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return 0, err
	}
	defer windows.Close(process)
	var gameIsWow64, selfIsWow64 bool
	err = errors.Join(
		windows.IsWow64Process(process, &gameIsWow64),
		windows.IsWow64Process(windows.CurrentProcess(), &selfIsWow64))
	if systemIs64 := strconv.IntSize == 64 || selfIsWow64; systemIs64 && !gameIsWow64 {
		return 64, err
	}
	return 32, err
}

// openOnlyThread finds the thread of a process that was created suspended, whose handle os/exec does not keep.
func openOnlyThread(pid uint32) (windows.Handle, error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return 0, err
	}
	defer windows.Close(snapshot)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(snapshot, &entry); err == nil; err = windows.Thread32Next(snapshot, &entry) {
		if entry.OwnerProcessID == pid {
			return windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
		}
	}
	return 0, err
}
