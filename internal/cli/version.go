package cli

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker, for `make dist`.
var release string

// Version is that of the release, or else the commit's as Go names it.
func Version() string {
	info, _ := debug.ReadBuildInfo() // which every build with modules has
	return cmp.Or(release, info.Main.Version)
}
