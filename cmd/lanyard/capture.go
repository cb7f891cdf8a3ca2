package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/files"
)

// lastPackets is how long a capture goes on after a signal, for what is still on its way through the servers.
const lastPackets = 500 * time.Millisecond

func newCaptureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "capture NETWORK", Short: "Record a network's traffic, on all relays, for Wireshark",
		Long:    "Write a network's traffic, on all relays, as pcapng until stopped. It needs an admin key, and the server logs it.",
		Example: "  lanyard capture friday -o friday.pcapng\n  lanyard capture friday | wireshark -k -i -",
		Args:    cobra.ExactArgs(1),
	}
	a := newAPI(cmd)
	cmd.ValidArgsFunction = a.complete(a.networkNames)
	path := cmd.Flags().StringP("output", "o", "-", "a new `FILE` to write, or - for standard output")
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if *path == "-" && isTerminal(os.Stdout) {
			return errors.New("a capture is no text: give --output FILE, or a pipe")
		}
		lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(lastPackets, stop) })()
		stream, err := a.admin.CaptureNetwork(lasting, &lanyardv1.CaptureNetworkRequest{Network: &args[0]})
		if err != nil {
			return err
		}
		first, err := stream.Recv() // so that a refusal leaves no file
		if err != nil {
			return err
		}
		out, err := openCapture(*path)
		if err != nil {
			return err
		}
		say("capturing %q until you press Ctrl+C", args[0])
		err = record(lasting, out, first, stream)
		return errors.Join(err, out.Close())
	})
	return cmd
}

func openCapture(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdout, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, files.Secret)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists; give a new name", path)
	}
	return file, err
}

func record(ctx context.Context, out io.Writer, piece *lanyardv1.CaptureNetworkResponse, stream lanyardv1.AdminService_CaptureNetworkClient) error {
	var last *lanyardv1.CaptureNetworkResponse
	defer func() { say("frames written: %d; packets missed: %d", last.GetFrames(), last.GetMissed()) }()
	for {
		if _, err := out.Write(piece.Pcapng); err != nil {
			return err
		}
		if piece.UnreachableRelays != last.GetUnreachableRelays() {
			say("%s cannot be listened to", count(piece.UnreachableRelays, "relay"))
		}
		last = piece
		var err error
		if piece, err = stream.Recv(); ctx.Err() != nil {
			return nil // a signal is how a capture is meant to end
		} else if err != nil {
			return err
		}
	}
}
