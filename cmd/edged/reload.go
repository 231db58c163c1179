package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/output"
)

func newReloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Make the daemon read edged.toml again",
		Long: `Make the daemon read edged.toml again, and wait until its tables are loaded. If
the file is wrong, say why and exit 2; the old config stays in force. A warning
names each changed key that needs a restart.`,
		Example: "  edged reload",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = addDirFlag(cmd).withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		status, err := client.Reload(cmd.Context())
		if err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Reloaded the config.")
		warnOfProblems(cmd.ErrOrStderr(), status)
		return nil
	})
	return cmd
}
