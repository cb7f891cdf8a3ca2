package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestTheFlagReferenceIsCurrent(t *testing.T) {
	want, err := exec.Command(filepath.Join(testbed.Root(), "scripts/flag-reference")).Output()
	noError(t, err)
	got, err := os.ReadFile(filepath.Join(testbed.Root(), "docs/flags.md"))
	if noError(t, err); string(got) != string(want) {
		t.Error("docs/flags.md is out of date; run make generate")
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	root := os.DirFS(testbed.Root())
	pages, err := fs.Glob(root, "docs/*.md")
	noError(t, err)
	links, headings, unwritten := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for _, page := range append(pages, "README.md") {
		text, err := fs.ReadFile(root, page)
		noError(t, err)
		for _, link := range links.FindAllStringSubmatch(string(text), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			linked, _ := fs.ReadFile(root, target) // it may be a folder
			hasAnchor := slices.ContainsFunc(headings.FindAllStringSubmatch(string(linked), -1), func(heading []string) bool {
				return strings.ReplaceAll(unwritten.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == link[2]
			})
			if _, err := fs.Stat(root, target); err != nil || link[2] != "" && !hasAnchor {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}
