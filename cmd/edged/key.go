package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/keyfile"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/state"
)

func newKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Back up the cluster key, and restore it on another node",
		Example: `  edged key export > cluster.key
  edged key import < cluster.key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newKeyExportCommand(), newKeyImportCommand())
	return cmd
}

func newKeyExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Print the cluster key, or write it to a new file",
		Long: `Print the cluster key as one line, or write it to a new file that only you can
read. It is not encrypted, and whoever has it can admit anyone at any level.
One export stays good for the life of the cluster. The daemon need not run.`,
		Example: `  edged key export /media/usb/cluster.key
  edged key export | gpg --symmetric > cluster.key.gpg`,
		Args: cobra.MaximumNArgs(1),
	}
	dirFlag := addDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		text, err := admission.ExportKey(state.Folder(dir))
		if err != nil {
			return err
		}
		if err := keyfile.Write(keyPath(args), text); err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Keep this key secret: whoever has it can admit anyone at any level.")
		return nil
	}
	return cmd
}

// keyPath returns "" for standard input or output.
func keyPath(args []string) string {
	if len(args) == 0 || args[0] == "-" {
		return ""
	}
	return args[0]
}

func newKeyImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Restore the cluster key on this node",
		Long: `Read what "edged key export" wrote, from a file or from standard input. This node
can then invite, change and revoke members, as any other holder of the key still
can. It works whether or not the daemon is running.`,
		Example: `  edged key import /media/usb/cluster.key
  ssh hub edged key export | edged key import`,
		Args: cobra.MaximumNArgs(1),
	}
	dirFlag := addDirFlag(cmd)
	cmd.RunE = dirFlag.withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		text, err := keyfile.Read(keyPath(args))
		if err != nil {
			return err
		}
		unreached, err := keyfile.Import(cmd.Context(), client, text)
		if err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "This node now holds the cluster key, and its daemon can invite, change and revoke members.")
		if len(unreached) > 0 {
			output.Tell(cmd.ErrOrStderr(), "warning: it cannot reach %s, so it may not know of the latest changes; check `edged member list`", strings.Join(unreached, ", "))
		}
		return nil
	})
	return cmd
}
