// Package files writes files so that a failure loses nothing.
package files

import (
	"errors"
	"io/fs"
	"os"
)

// Secret is the mode of a file that only its owner may read.
const Secret = 0o600

// Create leaves either a whole new file or none. It fails with [fs.ErrExist] rather than overwrite one.
func Create(path string, content []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Replace leaves either the new content or what was there. Only one program may be writing the file.
func Replace(path string, content []byte, mode fs.FileMode) error {
	draft := path + ".draft"
	if err := Remove(draft); err != nil {
		return err
	}
	if err := Create(draft, content, mode); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return nil
}

// Remove does not mind if the file is gone already.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
