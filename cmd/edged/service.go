package main

import (
	"cmp"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/systemd"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cluster/state"
)

func newServiceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Set this node up as a systemd service, or undo that",
		Example: `  sudo ./edged service install
  sudo edged service uninstall`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newInstallCommand(), newUninstallCommand())
	return cmd
}

func newInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install this program as a service, or upgrade the service to it",
		Long: `Copy this program to ` + systemd.LocalProgram + `, make the user edged and its
folder, and enable a hardened systemd unit. If the folder holds a node, restart
it, so this is also how to upgrade. The .deb package does all this by itself.

A folder given with --dir must be new, empty or a node's, since the service
becomes the owner of all in it. Later installs keep it.`,
		Example: `  sudo ./edged service install
  edged service install --print    # shows the unit, and changes nothing`,
		Args: cobra.NoArgs,
	}
	dir := addDirFlag(cmd)
	cmd.Flag("dir").Usage = "the node's folder (default $EDGED_DIR, the installed service's, or " + systemd.DefaultDir + ")"
	show := cmd.Flags().Bool("print", false, "print the unit, and install nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		service, err := systemd.Local(cmp.Or(dir.String(), os.Getenv("EDGED_DIR"), systemd.InstalledDir()))
		if err != nil {
			return err
		}
		if *show {
			_, err := io.WriteString(cmd.OutOrStdout(), service.Unit())
			return err
		}
		if err := service.Install(); err != nil {
			return err
		}
		log := cmd.ErrOrStderr()
		output.Tell(log, "Installed the service, with its node in %s.", service.Dir())
		if service.Dir() != systemd.DefaultDir {
			output.Tell(log, "Give each command --dir %s.", service.Dir())
		}
		switch {
		case !state.Folder(service.Dir()).IdentityFile().Exists():
			output.Tell(log, "Now run `sudo edged init --name NAME` to start a cluster, or `sudo edged join TOKEN` to join one.")
		case !systemd.Booted():
			output.Tell(log, "It will start at the next boot.")
		default:
			if err := systemd.Restart(); err != nil {
				return err
			}
			output.Tell(log, "It is running.")
		}
		return nil
	}
	return cmd
}

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop and remove the service, and keep its state",
		Long: `Stop the service, and remove its unit and ` + systemd.LocalProgram + `. The node's
folder and its user stay, so installing again brings the same node back.`,
		Example: "  sudo edged service uninstall",
		Args:    cobra.NoArgs,
	}
	addDirFlag(cmd) // so that a wrapper can pass --dir to every command
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir := systemd.InstalledDir()
		if err := systemd.Uninstall(); err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Removed the service. The node's keys and data are still in %s.", dir)
		return nil
	}
	return cmd
}
