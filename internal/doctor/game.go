package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/lanyard-relay/lanyard/internal/gamefiles"
)

// Game checks that the hook, whose files are in hookDir, can get into a program.
func (r Report) Game(program, hookDir string) {
	if _, err := os.Stat(program); err != nil {
		r.fail("Game", err.Error(), "Give the path of the game's program, in quotes if it has spaces.")
		return
	}
	name := filepath.Base(program)
	if bits := gamefiles.WindowsBits(program); bits != 0 {
		r.ok("Game", "%s is a %d-bit Windows program", name, bits)
		r.windowsHook(program, hookDir, bits)
		return
	}
	switch bits := gamefiles.LinuxBits(program); {
	case runtime.GOOS != "linux":
		r.fail("Game", name+" is not a Windows program", "Give the game's .exe, and not a shortcut, a folder or a batch file.")
		return
	case bits != 0:
		r.ok("Game", "%s is a %d-bit Linux program", name, bits)
	default:
		r.warn("Game", name+" is no binary program", "If it is a script, check the program that it starts too.")
	}
	if err := gamefiles.CheckPreloadable(program, hookDir); err != nil {
		r.fail("Hook", err.Error(), "`lanyard play` cannot start this game until that is mended.")
	} else {
		r.ok("Hook", "`lanyard play` can load it")
	}
}

func (r Report) windowsHook(program, hookDir string, bits int) {
	usable, unreadable := gamefiles.UsableProxies(program)
	proxies := gamefiles.ProxiesBeside(program)
	for _, proxy := range proxies {
		switch name, own := filepath.Base(proxy), gamefiles.WindowsBits(proxy); {
		case own != bits:
			r.fail("Hook", fmt.Sprintf("%s beside the game is the %d-bit hook", name, own), "Delete it, and let `lanyard install` pick the right one.")
		case unreadable == nil && !slices.Contains(usable, strings.ToLower(name)):
			r.warn("Hook", "the game may never load "+name, "Let `lanyard install` pick a proxy, or use `lanyard play`.")
		case gamefiles.FindConfig(filepath.Dir(program)) == "":
			r.warn("Hook", name+" has no Config.yml beside it", "Run `lanyard install` with your invite, or use `lanyard play`.")
		default:
			r.ok("Hook", "the game loads it by itself, as %s", name)
		}
	}
	if len(proxies) > 0 {
		return
	}
	if _, _, err := gamefiles.Injector(hookDir, bits); err != nil {
		r.fail("Hook", err.Error(), "Unpack the whole players' package again. If the file vanishes, an antivirus is removing it.")
	} else {
		r.ok("Hook", "`lanyard play` can load it; a game that is started any other way joins no network")
	}
}
