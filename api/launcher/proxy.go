package launcher

import (
	"slices"

	"github.com/lanyard-relay/lanyard/internal/gamefiles"
)

// HasProxy reports whether the hook lies beside a Windows program as a proxy DLL of the program's bitness.
func HasProxy(program string) bool {
	bits := gamefiles.WindowsBits(program)
	return slices.ContainsFunc(gamefiles.ProxiesBeside(program), func(proxy string) bool { return gamefiles.WindowsBits(proxy) == bits })
}
