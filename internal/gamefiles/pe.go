package gamefiles

import (
	"bytes"
	"cmp"
	"debug/pe"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Proxies are the system's DLLs that the hook can stand in for, the least used by mods first.
var Proxies = []string{"version.dll", "winmm.dll", "dinput8.dll"}

// WindowsBits returns the bitness of a Windows program, or 0 for any other file.
func WindowsBits(program string) int {
	file, err := os.Open(program)
	if err != nil {
		return 0
	}
	defer file.Close()
	var magic [2]byte
	if _, err := io.ReadFull(file, magic[:]); err != nil || string(magic[:]) != "MZ" {
		return 0
	}
	// A packed program may be more than debug/pe can read. The injector of either bitness can start it.
	if image, err := pe.NewFile(file); err == nil && image.Machine != pe.IMAGE_FILE_MACHINE_I386 {
		return 64
	}
	return 32
}

// WindowsFolder returns where the files for Windows games are.
func WindowsFolder(hookDir string) string {
	if runtime.GOOS == "windows" {
		return hookDir
	}
	return filepath.Join(hookDir, "windows")
}

// Injector returns the program that loads the hook into Windows games of a bitness, and the hook.
func Injector(hookDir string, bits int) (injector, dll string, _ error) {
	injector = filepath.Join(WindowsFolder(hookDir), fmt.Sprintf("lanyard-inject%d.exe", bits))
	dll = filepath.Join(WindowsFolder(hookDir), fmt.Sprintf("lanyard%d.dll", bits))
	return injector, dll, cmp.Or(need(dll), need(injector))
}

// Beside returns the path of a file in a program's folder, whatever the case of its name, or the empty string.
func Beside(program, name string) string {
	entries, _ := os.ReadDir(filepath.Dir(program)) // a folder that cannot be read has no files to load
	if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
		return filepath.Join(filepath.Dir(program), entries[i].Name())
	}
	return ""
}

// ProxiesBeside returns the paths of the copies of the hook that lie beside a program as proxies, of any bitness.
func ProxiesBeside(program string) (paths []string) {
	for _, name := range Proxies {
		if path := Beside(program, name); IsHook(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// IsHook tells our proxies from those of mod loaders, which use the same names.
func IsHook(path string) bool {
	dll, err := pe.Open(path)
	if err != nil {
		return false
	}
	defer dll.Close()
	exports := dll.Section(".edata")
	if exports == nil {
		return false
	}
	names, err := exports.Data()
	return err == nil && bytes.Contains(names, []byte("\x00lanyard_hook\x00"))
}
