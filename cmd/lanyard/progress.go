package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

// showProgress keeps a bar up to date on a terminal, or else prints a line each second, until stop is called.
func showProgress(title string, status func() (done float64, detail string)) (stop func()) {
	const barWidth, lineWidth = 16, 79
	terminal, every := isTerminal(os.Stderr), time.Second
	if terminal {
		every /= 10
	}
	show := func() {
		if done, detail := status(); terminal {
			line := fmt.Sprintf("%s [%-*s] %s", title, barWidth, strings.Repeat("#", int(min(done, 1)*barWidth+0.5)), detail)
			fmt.Fprintf(os.Stderr, "\r%-*.*s", lineWidth, lineWidth, line)
		} else {
			fmt.Fprintf(os.Stderr, "%s %3.0f %%: %s\n", title, 100*min(done, 1), detail)
		}
	}
	var showing sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	showing.Go(func() {
		for wake.After(ctx, every) {
			show()
		}
		if show(); terminal {
			fmt.Fprintln(os.Stderr)
		}
	})
	return func() { cancel(); showing.Wait() }
}
