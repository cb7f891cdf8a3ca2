package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
)

// LogFlags adds the logging flags, and returns the function that makes the logger once they are parsed.
func LogFlags(flags *pflag.FlagSet) func() *slog.Logger {
	var level slog.Level
	flags.Var(Value(&level, slog.LevelInfo, "level", func(text string) (l slog.Level, _ error) {
		if l.UnmarshalText([]byte(text)) != nil {
			return l, errors.New("want debug, info, warn or error")
		}
		return l, nil
	}), "log-level", "least important lines to log: debug, info, warn or error")
	asJSON := flags.Bool("log-json", false, "log a JSON object per line")
	return func() *slog.Logger {
		options := &slog.HandlerOptions{Level: level, ReplaceAttr: asText}
		var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
		if *asJSON {
			handler = slog.NewJSONHandler(os.Stderr, options)
		}
		return slog.New(throttled{handler, &quotas{byMessage: map[string]*quota{}}})
	}
}

// asText logs addresses, ids and codes as people know them. JSON would show their fields or numbers.
func asText(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindAny {
		if text, ok := a.Value.Any().(fmt.Stringer); ok {
			a.Value = slog.StringValue(text.String())
		}
	}
	return a
}

// Each message may come in a burst as large as a LAN party, and then once a second.
const (
	logBurst = 200
	logEvery = time.Second
)

// throttled keeps clients from filling the log. It counts by message, so messages must be constants.
type throttled struct {
	slog.Handler
	quotas *quotas
}

type quotas struct {
	mu        sync.Mutex
	byMessage map[string]*quota
}

type quota struct {
	limiter *rate.Limiter
	skipped int
}

// take reports whether a line may be logged, and if so how many like it were skipped before it.
func (q *quotas) take(message string, now time.Time) (ok bool, skipped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	own := q.byMessage[message]
	if own == nil {
		own = &quota{limiter: rate.NewLimiter(rate.Every(logEvery), logBurst)}
		q.byMessage[message] = own
	}
	if !own.limiter.AllowN(now, 1) {
		own.skipped++
		return false, 0
	}
	skipped, own.skipped = own.skipped, 0
	return true, skipped
}

func (h throttled) Handle(ctx context.Context, record slog.Record) error {
	ok, skipped := h.quotas.take(record.Message, record.Time)
	if !ok {
		return nil
	}
	if skipped > 0 {
		record.AddAttrs(slog.Int("skipped", skipped))
	}
	return h.Handler.Handle(ctx, record)
}

func (h throttled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttled{h.Handler.WithAttrs(attrs), h.quotas}
}

func (h throttled) WithGroup(name string) slog.Handler {
	return throttled{h.Handler.WithGroup(name), h.quotas}
}
