package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/cli/daemon"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run this node's daemon in the foreground",
		Long: `Run this node's daemon in the foreground, and log to standard error. A folder
with no member first joins with the token in EDGED_JOIN_TOKEN, and waits for the
inviting node if it is out of reach.

To stop, restart or reload a node:

           started with "edged run"     as a service
  stop     Ctrl-C, or kill PID          sudo systemctl stop edged
  restart  stop it, and run it again    sudo systemctl restart edged
  reload   edged reload, or SIGHUP      sudo edged reload

The daemon logs its PID when it starts, and a second "edged run" names it too.
A node that is stopped stays a member. The first signal stops it cleanly, with
exit 0, and a second kills it.`,
		Example: `  edged run
  EDGED_JOIN_TOKEN=edged-... edged run --dir /srv/edged`,
		Args: cobra.NoArgs,
	}
	dirFlag := addDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		return runDaemon(cmd.Context(), dir)
	}
	return cmd
}

func runDaemon(ctx context.Context, dir string) error {
	// Before the start, during which a SIGHUP would otherwise kill.
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	// Nor must the daemon die with whatever reads its log.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return daemon.Run(ctx, dir, os.Getenv("EDGED_JOIN_TOKEN"), reload)
}
