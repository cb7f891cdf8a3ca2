package launcher

import (
	"bufio"
	"crypto/rand"
	"io"
	"os"

	"golang.org/x/sys/windows"
)

// logBuffer holds about a thousand lines, so that a slow reader does not hold up the hook.
const logBuffer = 64 << 10

// newLogPipe makes the pipe that the hook opens as it loads: a game with a window has no standard error to share.
// By default only this user and administrators may write to it.
func newLogPipe() (*os.File, error) {
	name := `\\.\pipe\lanyard-log-` + rand.Text()
	pipe, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(name),
		windows.PIPE_ACCESS_INBOUND|windows.FILE_FLAG_FIRST_PIPE_INSTANCE, windows.PIPE_REJECT_REMOTE_CLIENTS,
		1, 0, logBuffer, 0, nil)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(pipe), name), nil
}

// copyLog passes on lines until the game has exited, and then closes both the pipe and the channel.
func copyLog(pipe *os.File, to io.Writer) <-chan struct{} {
	if to == nil {
		to = io.Discard
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer pipe.Close()
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			_, _ = io.WriteString(to, lines.Text()+"\n") // The game plays on without its log.
		}
	}()
	return done
}
