// Package bench measures Lanyard beside its baselines, with real processes. docs/performance.md has the method and the figures.
package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

var rounds = flag.Int("rounds", 15, "times that contenders take turns; each figure is their median")

func TestMain(m *testing.M) { testbed.Main(m) }

func must(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// inTurns measures each contender in each round, so that a slow spell of the machine hits them alike.
func inTurns[C comparable](contenders []C, measure func(C) float64) map[C]float64 {
	samples, medians := map[C][]float64{}, map[C]float64{}
	for range *rounds {
		for _, c := range contenders {
			samples[c] = append(samples[c], measure(c))
		}
	}
	for c, all := range samples {
		medians[c] = slices.Sorted(slices.Values(all))[len(all)/2]
	}
	return medians
}

// A goal is a bound on a figure. Missing one is reported, and fails nothing.
type goal struct{ atLeast, atMost float64 }

var noGoal goal

func (g goal) judge(figure float64) string {
	switch {
	case g == noGoal:
		return ""
	case g.atMost > 0 && figure > g.atMost:
		return fmt.Sprintf("≤ %v, **missed**", g.atMost)
	case g.atMost > 0:
		return fmt.Sprint("≤ ", g.atMost)
	case figure < g.atLeast:
		return fmt.Sprintf("≥ %v, **missed**", g.atLeast)
	}
	return fmt.Sprint("≥ ", g.atLeast)
}

var table = "| Measure | Figure | Goal | From |\n| --- | --- | --- | --- |\n"

// report adds a row to the table in build/bench.
func report(b *testing.B, measure string, figure float64, unit string, g goal, from string, args ...any) {
	b.Helper()
	digits := 2
	if figure >= 10 {
		digits = 0
	}
	row := fmt.Sprintf("| %s | %.*f %s | %s | %s |\n", measure, digits, figure, unit, g.judge(figure), fmt.Sprintf(from, args...))
	fmt.Print(row)
	table += row
	save(b, "figures.md", table)
}

func save(b *testing.B, name, text string) {
	b.Helper()
	dir := filepath.Join(testbed.Root(), "build/bench")
	must(b, os.MkdirAll(dir, 0o750))
	must(b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}
