// Package gamefiles tells from a game's files what it is, and which of the hook's files it needs.
package gamefiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Home returns the folder of the running program, which has the hook's files beside it.
func Home() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the hook's directory: %w", err)
	}
	return filepath.Dir(self), nil
}

// FindConfig returns the Config.yml that a hook would read from the first of the folders that has one, or the empty string.
func FindConfig(folders ...string) string {
	for _, folder := range folders {
		for _, name := range []string{".lanyard", ".interposer"} {
			if path := filepath.Join(folder, name, "Config.yml"); need(path) == nil {
				return path
			}
		}
	}
	return ""
}

func need(path string) error {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing", path)
	}
	return err
}
