// Package datadir is the folder in which lanyard-server keeps its state.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/spf13/pflag"

	"github.com/lanyard-relay/lanyard/internal/files"
)

// Dir is the folder's path.
type Dir string

// Flag adds --data-dir.
func Flag(flags *pflag.FlagSet, usage string) *Dir {
	dir := new(Dir)
	flags.StringVar((*string)(dir), "data-dir", "", usage+" (default: lanyard/server in the user's configuration folder)")
	return dir
}

// Resolve fills in the default.
func (d *Dir) Resolve() error {
	if *d != "" {
		return nil
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return fmt.Errorf("--data-dir is needed, as there is no default: %w", err)
	}
	*d = Dir(filepath.Join(config, "lanyard", "server"))
	return nil
}

// Lock creates the folder if need be, and keeps other servers out of it until unlock is called.
func (d Dir) Lock() (unlock func(), _ error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	lock := flock.New(filepath.Join(string(d), "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another lanyard-server is using %s; give this one its own --data-dir", d)
	}
	return func() { lock.Close() }, nil
}

// Etcd is where the embedded etcd keeps its data.
func (d Dir) Etcd() string { return filepath.Join(string(d), "etcd") }

// AdminKeyFile is the file that holds the admin key.
func (d Dir) AdminKeyFile() string { return filepath.Join(string(d), "admin.key") }

// AdminKey reads the admin key.
func (d Dir) AdminKey() (string, error) {
	text, err := os.ReadFile(d.AdminKeyFile())
	key := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if err == nil && key == "" {
		err = fmt.Errorf("%s is empty; delete it to have a new key made", d.AdminKeyFile())
	}
	return key, err
}

// EnsureAdminKey reads the admin key, making one first if there is none.
func (d Dir) EnsureAdminKey() (string, error) {
	key, err := d.AdminKey()
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key = rand.Text()
	return key, files.Replace(d.AdminKeyFile(), []byte(key+"\n"), files.Secret)
}
