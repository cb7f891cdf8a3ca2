package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/doctor"
	"github.com/lanyard-relay/lanyard/internal/gamefiles"
	"github.com/lanyard-relay/lanyard/internal/hookconfig"
	"github.com/lanyard-relay/lanyard/internal/servername"
)

func newDoctorCommand() *cobra.Command {
	var config client.Config
	cmd := &cobra.Command{
		Use: "doctor [INVITE] [flags] [GAME]", Short: "Find out why you cannot see your friend's game",
		Long: "Check the game, the hook and the way to the network, which it joins for a moment, and say what to do about each failure.\n" +
			"What neither an invite nor a flag says, it takes from the Config.yml that the hook would read.",
		ValidArgsFunction: anyFile,
		RunE:              func(cmd *cobra.Command, _ []string) error { return examine(cmd, config, cmd.Flags().Arg(0)) },
	}
	joinFlags(cmd, &config)
	cmd.Flags().Lookup("name").Usage = "the name that you play under (default: the account's)"
	takesInvite(cmd, 1)
	return cmd
}

func examine(cmd *cobra.Command, config client.Config, game string) error {
	hookDir, err := gamefiles.Home()
	if err != nil {
		return err
	}
	var failures uint32
	report := doctor.Report(func(f doctor.Finding) {
		if fmt.Printf("%-4s  %-10s  %s\n", f.Verdict, f.Check, cli.Printable(f.Text)); f.Advice != "" {
			fmt.Printf("%18s%s\n", "", cli.Printable(f.Advice))
		}
		if f.Verdict == doctor.Failure {
			failures++
		}
	})
	folders := []string{hookDir}
	if game != "" {
		if onPath, err := exec.LookPath(game); err == nil {
			game = onPath
		}
		report.Game(game, hookDir)
		if folders = append(folders, filepath.Dir(game)); len(gamefiles.ProxiesBeside(game)) > 0 {
			slices.Reverse(folders) // as the hook looks beside itself first
		}
	}
	if path := gamefiles.FindConfig(folders...); path != "" {
		report(readConfig(path, &config))
	} else if config.Server == "" {
		return errors.New("there is no Config.yml, so give the invite or the --server that you play with")
	}
	if config.Player = cmp.Or(config.Player, os.Getenv("USERNAME"), os.Getenv("USER")); config.Server != "" {
		report.Network(cmd.Context(), config)
	}
	if failures > 0 {
		return fmt.Errorf("%s failed", count(failures, "check"))
	}
	return nil
}

// readConfig fills in what the flags have left open.
func readConfig(path string, config *client.Config) doctor.Finding {
	fail := func(problem any, advice string) doctor.Finding {
		return doctor.Finding{Verdict: doctor.Failure, Check: "Config", Text: fmt.Sprint(path, ": ", problem), Advice: advice}
	}
	var file *hookconfig.File
	text, err := os.ReadFile(path)
	if err == nil {
		file, err = hookconfig.Parse(text)
	}
	if err != nil {
		return fail(err, "Mend it, or remove it and run `lanyard install` with your invite.")
	}
	get := func(key string) string { return file.Get(hookconfig.Relay, key) }
	config.Server, config.Encrypt = cmp.Or(config.Server, get("Server")), config.Encrypt || file.On(hookconfig.Relay, "Encrypt")
	config.Network, config.Ticket = cmp.Or(config.Network, get("Network")), cmp.Or(config.Ticket, get("Ticket"))
	config.Fingerprint, config.Player = cmp.Or(config.Fingerprint, get("Fingerprint")), cmp.Or(config.Player, file.Get("Player", "Username"))
	host, _, err := servername.Split(config.Server)
	if _, _, noPort := net.SplitHostPort(config.Server); err == nil && noPort != nil {
		config.Server = net.JoinHostPort(host, cmp.Or(get("Port"), strconv.Itoa(wire.DefaultPort)))
	}
	switch {
	case config.Server == "":
		return fail("it names no server", "Run `lanyard install` with your invite.")
	case !file.On(hookconfig.Relay, "Enabled"):
		return doctor.Finding{
			Verdict: doctor.Warning, Check: "Config", Text: path + " is not enabled, so only `lanyard play` joins",
			Advice: "Set Enabled: true under NetworkRelay.",
		}
	}
	return doctor.Finding{Verdict: doctor.OK, Check: "Config", Text: path}
}
