package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/systemd"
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
		Long: `Copy this program to ` + systemd.LocalProgram + `, make the user edged and its folder,
and enable a hardened systemd unit. If the folder holds a node, start it anew.
The .deb package does all this by itself.`,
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
		tell(log, "Installed the service, with its node in %s.", service.Dir())
		if service.Dir() != systemd.DefaultDir {
			tell(log, "Give each command --dir %s.", service.Dir())
		}
		switch {
		case !state.Folder(service.Dir()).IdentityFile().Exists():
			tell(log, "Now run `sudo edged init --name NAME` to start a cluster, or `sudo edged join TOKEN` to join one.")
		case !systemd.Booted():
			tell(log, "It will start at the next boot.")
		default:
			if err := systemd.Restart(); err != nil {
				return err
			}
			tell(log, "It is running.")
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
		tell(cmd.ErrOrStderr(), "Removed the service. The node's keys and data are still in %s.", dir)
		return nil
	}
	return cmd
}

// asOwner names the commands that write a node's state, or judge what it can read.
var asOwner = []string{"edged init", "edged join", "edged run", "edged tls", "edged doctor"}

// actAsOwner runs before each command.
func actAsOwner(cmd *cobra.Command, _ []string) error {
	if !slices.Contains(asOwner, cmd.CommandPath()) {
		return nil
	}
	dir, err := cmd.Flag("dir").Value.(*dirFlag).path()
	if err == nil {
		err = becomeOwner(dir)
	}
	if err != nil {
		return fault.From(err)
	}
	return nil
}

// becomeOwner turns root into the service's user, if the folder is the service's.
func becomeOwner(dir string) error {
	err := systemd.Become(dir)
	if errors.Is(err, systemd.ErrNotOwner) {
		return fault.New(fault.Invalid, "%s belongs to the edged service", dir).
			Fix("Run the command with sudo, or name a folder of your own with --dir.")
	} else if err != nil {
		return err
	}
	return forbidDumps()
}

// nextStep says how to start the node that was just made in dir.
func (d *dirFlag) nextStep(dir string) string {
	if systemd.Owns(dir) {
		return systemd.StartHint
	}
	return d.startHint()
}
