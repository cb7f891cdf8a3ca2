package load

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

// joinsAtOnce is half of the handshakes that a relay takes by default.
const joinsAtOnce = 2048

// Joins calls join for each number below count, at a steady rate, and stops at the first error. Each is timed from
// when it was due, so one that has to wait for others counts as slow.
func Joins(ctx context.Context, count int, perSecond float64, times *Histogram, join func(ctx context.Context, n int) error) error {
	g, joining := errgroup.WithContext(ctx)
	g.SetLimit(joinsAtOnce)
	for start, n := time.Now(), 0; n < count; n++ {
		at := due(start, n, perSecond)
		if !wake.After(joining, time.Until(at)) {
			break
		}
		g.Go(func() error {
			err := join(joining, n)
			if err == nil {
				times.Add(time.Since(at))
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
