package e2e

import (
	"debug/pe"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestPlayNamesWhatIsMissing(t *testing.T) {
	host := testbed.NewWindowsHost(t, "alice")
	lanyard, game := testbed.Bin("windows/lanyard.exe"), testbed.Bin("probe/probe32.exe")
	alone := func(path string) string { // a copy with none of its DLLs beside it
		data, err := os.ReadFile(path)
		copied := t.TempDir() + "/copy.exe"
		if err != nil || os.WriteFile(copied, data, 0o700) != nil {
			t.Fatalf("cannot copy %s to %s: %v", path, copied, err)
		}
		return copied
	}
	for want, files := range map[string][2]string{
		"no-such-game.exe":         {lanyard, "/no-such-game.exe"},
		"lanyard32.dll is missing": {alone(lanyard), game},
		"a DLL of its own":         {lanyard, alone(game)},
	} {
		play := host.Start(t, files[0], "play", "--server", testbed.RelayName, "--", testbed.WindowsPath(files[1]))
		play.Stderr.Next(t, want)
		if status := play.Status(t); status != 1 {
			t.Errorf("after %q the status is %d, want 1", want, status)
		}
	}
}

// hookDLLs lists every form of the hook for one bitness.
func hookDLLs(bits string) []string {
	proxy := "proxy" + bits + "/"
	return []string{"lanyard" + bits + ".dll", proxy + "version.dll", proxy + "dinput8.dll", proxy + "winmm.dll", proxy + "lanyard.asi"}
}

func TestHookDLLsAreSmall(t *testing.T) {
	for _, name := range append(hookDLLs("32"), hookDLLs("64")...) {
		info, err := os.Stat(testbed.Bin("windows/" + name))
		if err != nil {
			t.Fatal(err)
		}
		if info.Size() >= 500_000 {
			t.Errorf("%s has %d bytes, want under 500 KB", name, info.Size())
		}
	}
}

// Wine has every function whichever Windows it plays, so only a list can catch an import that XP lacks.
func TestHookImportsOnlyWhatXPHas(t *testing.T) {
	for _, name := range hookDLLs("32") {
		t.Run(name, func(t *testing.T) { importsOnlyWhatXPHas(t, name) })
	}
}

func importsOnlyWhatXPHas(t *testing.T, name string) {
	const list = "testdata/xp-imports.txt"
	known, err := os.ReadFile(list)
	if err != nil {
		t.Fatal(err)
	}
	dll, err := pe.Open(testbed.Bin("windows/" + name))
	if err != nil {
		t.Fatal(err)
	}
	defer dll.Close()
	imports, err := dll.ImportedSymbols()
	if err != nil || len(imports) == 0 {
		t.Fatalf("read %d imports: %v", len(imports), err)
	}
	for _, symbol := range imports {
		if function, from, _ := strings.Cut(symbol, ":"); !slices.Contains(strings.Fields(string(known)), function) {
			t.Errorf("the hook imports %s from %s; if Windows XP SP2 has it, add it to %s", function, from, list)
		}
	}
}
