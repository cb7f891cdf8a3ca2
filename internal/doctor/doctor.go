// Package doctor finds out why a player cannot see a friend's game, and says what to do about it.
package doctor

import "fmt"

// Verdict says how a check went.
type Verdict string

// A Warning is something that games work in spite of.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warn"
	Failure Verdict = "FAIL"
)

// Finding is the outcome of one check. Its texts may hold other people's names.
type Finding struct {
	Verdict      Verdict
	Check        string
	Text, Advice string
}

// Report is told of each finding as it is made.
type Report func(Finding)

func (r Report) ok(check, format string, args ...any) {
	r(Finding{OK, check, fmt.Sprintf(format, args...), ""})
}

func (r Report) warn(check, text, advice string) { r(Finding{Warning, check, text, advice}) }
func (r Report) fail(check, text, advice string) { r(Finding{Failure, check, text, advice}) }
