package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/files"
)

// maxBackup is as much as the API takes in one call.
const maxBackup = 256 << 10

var anyFile = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

func signingKeyBackup(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Save the private signing keys and the cluster key in a new file, or print them if FILE is -",
		Args: cobra.ExactArgs(1), ValidArgsFunction: anyFile,
		RunE: a.run(func(ctx context.Context, args []string) error {
			resp, err := a.keys.BackUpSigningKeys(ctx, new(lanyardv1.BackUpSigningKeysRequest))
			if err != nil {
				return err
			}
			if args[0] == "-" {
				_, err = fmt.Print(resp.Backup)
				return err
			}
			if err := saveBackup(args[0], resp.Backup); err != nil {
				return err
			}
			// The answer itself is the secret.
			return a.report(new(emptypb.Empty), "Saved the keys in %s. Whoever can read it can make tickets, and pass for a relay.", args[0])
		}),
	}
}

func signingKeyRestore(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "restore FILE", Short: "Add the signing keys and take the cluster key of a backup, which is read from standard input if FILE is -",
		Args: cobra.ExactArgs(1), ValidArgsFunction: anyFile,
		RunE: a.run(func(ctx context.Context, args []string) (err error) {
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return err
				}
				defer file.Close()
			}
			backup, err := readBackup(file)
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name(), err)
			}
			resp, err := a.keys.RestoreSigningKeys(ctx, &lanyardv1.RestoreSigningKeysRequest{Backup: backup})
			if err != nil {
				return err
			}
			return a.report(resp, "Added %s. The fingerprint is %s.", count(resp.Added, "signing key"), resp.Fingerprint)
		}),
	}
}

func saveBackup(path, backup string) error {
	err := files.Create(path, []byte(backup), files.Secret)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may hold keys that the server has lost; give a new name", path)
	}
	return err
}

// readBackup also takes a backup as Notepad and PowerShell save it, with a byte order mark or in UTF-16,
// and as curl does, inside the API's answer.
func readBackup(file io.Reader) (string, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxBackup+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxBackup {
		return "", fmt.Errorf("a backup has at most %d bytes, and this has more", maxBackup)
	}
	var answer struct{ Backup string }
	if json.Unmarshal(text, &answer) == nil && answer.Backup != "" {
		return answer.Backup, nil
	}
	return strings.ToValidUTF8(string(text), "\uFFFD"), nil
}
