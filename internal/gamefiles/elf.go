package gamefiles

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Library is the hook for Linux games, in the folders linux32 and linux64.
const Library = "liblanyard.so"

// LinuxBits returns the bitness of a Linux program, or 0 for a script or any other file.
func LinuxBits(program string) int {
	game, err := elf.Open(program)
	if err != nil {
		return 0
	}
	defer game.Close()
	return bitsOf(game)
}

func bitsOf(game *elf.File) int {
	if game.Class == elf.ELFCLASS32 {
		return 32
	}
	return 64
}

// CheckPreloadable finds what would make the loader start the game without the hook, and say little or nothing.
func CheckPreloadable(program, hookDir string) error {
	if strings.ContainsAny(hookDir, ":;") {
		return fmt.Errorf("the loader cannot use the hook's directory %q: move it to a path without : or ;", hookDir)
	}
	bits := 64 // for a script
	if game, err := elf.Open(program); err == nil {
		defer game.Close()
		bits = bitsOf(game)
		if !slices.ContainsFunc(game.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			return fmt.Errorf("%s is statically linked, so the hook cannot be loaded into it: use a dynamically linked "+
				"build, or the Windows one", program)
		}
	}
	if info, err := os.Stat(program); err == nil && info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 {
		return fmt.Errorf("%s is set-user-ID or set-group-ID, so the loader would leave the hook out: run a copy of it", program)
	}
	return need(filepath.Join(hookDir, fmt.Sprint("linux", bits), Library))
}
