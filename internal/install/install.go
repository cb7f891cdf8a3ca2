// Package install makes a Windows game load the hook by itself, and undoes that.
package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lanyard-relay/lanyard/api/invite"
	"github.com/lanyard-relay/lanyard/internal/files"
	"github.com/lanyard-relay/lanyard/internal/gamefiles"
	"github.com/lanyard-relay/lanyard/internal/hookconfig"
)

// record is what it takes to undo all installs in a folder. It is written before anything else is.
type record struct {
	Proxies []string `json:"proxies"`
	// Config is the Config.yml that was there before, or nil.
	Config []byte      `json:"config"`
	Mode   fs.FileMode `json:"mode"`
}

// folder is the one that has a game's program.
type folder string

func (f folder) own(name string) string { return filepath.Join(string(f), ".lanyard", name) }
func (f folder) config() string         { return f.own("Config.yml") }
func (f folder) recordFile() string     { return f.own("installed.json") }

func (f folder) record() (r record, _ error) {
	text, err := os.ReadFile(f.recordFile())
	if err == nil && json.Unmarshal(text, &r) != nil {
		err = fmt.Errorf("%s is damaged; delete it, and the proxy DLL that it names", f.recordFile())
	}
	return r, err
}

// Install puts a proxy and a config beside a game, and returns their paths. Doing so again renews both.
func Install(invitation invite.Invite, program, hookDir string) (proxy, config string, _ error) {
	if _, err := os.Stat(program); err != nil {
		return "", "", err
	}
	bits := gamefiles.WindowsBits(program)
	if bits == 0 {
		return "", "", fmt.Errorf("%s is not a Windows program; give the game's .exe, or start it with `lanyard play`", program)
	}
	f := folder(filepath.Dir(program))
	done, err := f.record()
	first := errors.Is(err, fs.ErrNotExist)
	if err != nil && !first {
		return "", "", err
	}
	proxy, exists, err := chooseProxy(program, bits)
	if err != nil {
		return "", "", err
	}
	name := filepath.Base(proxy)
	dll, err := os.ReadFile(filepath.Join(gamefiles.WindowsFolder(hookDir), fmt.Sprint("proxy", bits), strings.ToLower(name)))
	if err != nil {
		return "", "", fmt.Errorf("the players' package is incomplete: %w", err)
	}
	var before []byte
	source := gamefiles.FindConfig(string(f)) // which may be LANCommander's, whose settings would otherwise be hidden
	if source != "" {
		if before, err = os.ReadFile(source); err != nil {
			return "", "", err
		}
	}
	after, err := hookconfig.WithInvite(before, invitation)
	if err != nil {
		return "", "", fmt.Errorf("mend or remove %s first: %w", source, err)
	}

	if info, err := os.Stat(f.config()); first && err == nil {
		done.Config, done.Mode = before, info.Mode().Perm()
	}
	if !exists && !slices.Contains(done.Proxies, name) {
		done.Proxies = append(done.Proxies, name)
	}
	if err := f.save(done); err != nil {
		return "", "", err
	}
	if !exists {
		err = files.Create(proxy, dll, 0o755)
	} else if slices.Contains(done.Proxies, name) { // and otherwise the player has put it there
		err = files.Replace(proxy, dll, 0o755)
	}
	if err != nil {
		return "", "", fmt.Errorf("%w; is the game running?", err)
	}
	return proxy, f.config(), files.Replace(f.config(), after, files.Secret)
}

func (f folder) save(r record) error {
	text, err := json.Marshal(r)
	if err = errors.Join(err, os.MkdirAll(f.own(""), 0o755)); err != nil {
		return err
	}
	return files.Replace(f.recordFile(), text, files.Secret)
}

// chooseProxy returns the path of a copy of the hook that the game would load, or else a free path for one.
func chooseProxy(program string, bits int) (path string, exists bool, _ error) {
	const instead = "start it with `lanyard play` instead"
	usable, err := gamefiles.UsableProxies(program)
	if err != nil {
		return "", false, fmt.Errorf("%w; %s", err, instead)
	} else if len(usable) == 0 {
		return "", false, fmt.Errorf("%s loads none of %s in a way that a proxy can serve; %s", program, strings.Join(gamefiles.Proxies, ", "), instead)
	}
	for _, name := range usable {
		if there := gamefiles.Beside(program, name); gamefiles.IsHook(there) && gamefiles.WindowsBits(there) == bits {
			return there, true, nil
		} else if there == "" && path == "" {
			path = filepath.Join(filepath.Dir(program), name)
		}
	}
	if path == "" {
		return "", false, fmt.Errorf("the game's folder has its own %s, which is left alone; %s", strings.Join(usable, " and "), instead)
	}
	return path, false, nil
}

// Uninstall leaves a game's folder as it was before the first Install. It takes the game's program, or the folder.
func Uninstall(path string) error {
	if info, err := os.Stat(path); err != nil {
		return err
	} else if !info.IsDir() {
		path = filepath.Dir(path)
	}
	f := folder(path)
	done, err := f.record()
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("`lanyard install` has put nothing in %s", path)
	} else if err != nil {
		return err
	}
	for _, name := range done.Proxies {
		if proxy := filepath.Join(path, filepath.Base(name)); gamefiles.IsHook(proxy) { // a mod may have replaced it since
			if err := os.Remove(proxy); err != nil {
				return fmt.Errorf("%w; is the game running?", err)
			}
		}
	}
	if done.Config != nil {
		err = files.Replace(f.config(), done.Config, done.Mode)
	} else {
		err = files.Remove(f.config())
		for suffix := range strings.SplitSeq(",2,3,4,5,6,7,8,9", ",") {
			err = errors.Join(err, files.Remove(f.own("Lanyard"+suffix+".log")))
		}
	}
	if err == nil {
		err = os.Remove(f.recordFile())
	}
	_ = os.Remove(f.own("")) // which stays if anything else is in it
	return err
}
