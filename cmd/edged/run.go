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
		Long: `Run this node's daemon in the foreground, and log to standard error.

SIGHUP reloads edged.toml. SIGTERM or Ctrl-C stops the daemon, and the node stays
a member. A folder with no identity first joins with the token in
EDGED_JOIN_TOKEN, and waits for the inviting node if it is out of reach.`,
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
