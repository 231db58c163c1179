package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/pki"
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
		if err := writeKey(keyFile(args), text); err != nil {
			return err
		}
		tell(cmd.ErrOrStderr(), "Keep this key secret: whoever has it can admit anyone at any level.")
		return nil
	}
	return cmd
}

// keyFile returns "" for standard input or output.
func keyFile(args []string) string {
	if len(args) == 0 || args[0] == "-" {
		return ""
	}
	return args[0]
}

func writeKey(path, text string) (err error) {
	out := os.Stdout
	if path != "" {
		out, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fault.New(fault.Invalid, "%s is already there", path).Fix("Name a new file.")
		} else if err != nil {
			return fault.New(fault.Invalid, "cannot create %s: %v", path, errors.Unwrap(err)).Fix("Name a file in a folder that you can write to.")
		}
		defer out.Close()
	}
	info, err := out.Stat()
	isFile := err == nil && info.Mode().IsRegular()
	if isFile {
		_ = out.Chmod(0o600) // A shell makes it readable by all, and a USB stick may have no modes.
	}
	if _, err = fmt.Fprintln(out, text); err == nil && isFile {
		err = out.Sync()
	}
	if err == nil && path != "" {
		err = disk.SyncDir(filepath.Dir(path))
	}
	if err != nil && path != "" {
		_ = os.Remove(path) // It was made above, and must not pass for a backup.
	}
	if err != nil {
		return fault.New(fault.Failed, "cannot write the key: %v", err).Fix("Check that the disk has room, and export it again.")
	}
	return nil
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
		text, err := readKey(keyFile(args))
		if err != nil {
			return err
		}
		outcome, err := client.ImportKey(cmd.Context(), api.ImportRequest{Key: text})
		if errors.Is(err, api.ErrNoDaemon) {
			// Only now, since the key's file may be for root alone.
			if err = becomeOwner(client.Dir()); err == nil {
				err = admission.ImportKey(state.Folder(client.Dir()), text)
			}
		}
		if err != nil {
			return err
		}
		tell(cmd.ErrOrStderr(), "This node now holds the cluster key, and its daemon can invite, change and revoke members.")
		if len(outcome.Unreached) > 0 {
			tell(cmd.ErrOrStderr(), "warning: it cannot reach %s, so it may not know of the latest changes; check `edged member list`", strings.Join(outcome.Unreached, ", "))
		}
		return nil
	})
	return cmd
}

func readKey(path string) (text string, err error) {
	const remedy = "Name the file that `edged key export` wrote, or pipe it in."
	in := os.Stdin
	if _, err := pki.ParseExport(path); err == nil || len(path) > 64 && strings.HasPrefix(path, pki.ExportPrefix) {
		return "", fault.New(fault.Invalid, "the key cannot be an argument, which other users of the machine can see").Fix(remedy)
	}
	if path != "" {
		if in, err = os.Open(path); err != nil {
			return "", fault.New(fault.Invalid, "cannot read %s: %v", path, errors.Unwrap(err)).Fix(remedy)
		}
		defer in.Close()
	} else if info, err := in.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
		return "", fault.New(fault.Invalid, "there is no key to import").Fix(remedy)
	}
	data, err := io.ReadAll(io.LimitReader(in, pki.MaxText+1))
	if err != nil {
		return "", fault.New(fault.Invalid, "cannot read %s: %v", in.Name(), errors.Unwrap(err)).Fix(remedy)
	}
	return string(data), nil
}
