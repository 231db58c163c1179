package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/systemd"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/user"
	"github.com/edged/edged/internal/cluster/state"
)

// dirFlag is the value of --dir, or empty if it was not given.
type dirFlag string

func addDirFlag(cmd *cobra.Command) *dirFlag {
	d := new(dirFlag)
	cmd.Flags().Var(d, "dir", "the member's folder (default $EDGED_DIR, "+systemd.DefaultDir+" if it exists, or ~/.config/edged)")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	return d
}

func (d *dirFlag) String() string { return string(*d) }
func (*dirFlag) Type() string     { return "DIR" }

// Set refuses an empty value, so that a script's unset variable does not act on
// the default member.
func (d *dirFlag) Set(dir string) error {
	if dir == "" {
		return errors.New("it is empty")
	}
	*d = dirFlag(dir)
	return nil
}

// path returns the member's folder.
func (d *dirFlag) path() (dir string, err error) {
	dir = string(*d)
	if dir == "" {
		dir, err = defaultDir(systemd.DefaultDir)
		if err != nil {
			return "", err
		}
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return "", fault.New(fault.Invalid, "%s is not a folder", dir).Fix("Name the folder that holds edged.toml, not a file in it.")
	}
	return dir, nil
}

// startHint says how to start the member.
func (d *dirFlag) startHint() string {
	if *d != "" {
		return "Start it with `edged run` and the same --dir."
	}
	return "Start it with `edged run`."
}

// client returns a client for the member's daemon.
func (d *dirFlag) client() (*api.Client, error) {
	dir, err := d.path()
	if err != nil {
		return nil, err
	}
	return api.NewClient(dir)
}

// withClient returns a command's RunE, which needs a client for the member's daemon.
func (d *dirFlag) withClient(run func(*cobra.Command, *api.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := d.client()
		if err != nil {
			return err
		}
		return run(cmd, client, args)
	}
}

func defaultDir(service string) (string, error) {
	if dir := os.Getenv("EDGED_DIR"); dir != "" {
		return dir, nil
	}
	if info, err := os.Stat(service); err == nil && info.IsDir() {
		return service, nil
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return "", fault.New(fault.Invalid, "there is no default folder: %v", err).Fix("Name one with --dir or EDGED_DIR.")
	}
	return filepath.Join(base, "edged"), nil
}

// nextStep says how to start the node that was just made in dir.
func (d *dirFlag) nextStep(dir string) string {
	if systemd.Owns(dir) {
		return systemd.StartHint
	}
	return d.startHint()
}

// service is what any member can do: a node by its daemon, and a user by itself.
type service interface {
	Status(ctx context.Context) (api.Status, error)
	Peers(ctx context.Context) ([]api.Peer, error)
	Members(ctx context.Context) ([]api.Member, error)
	Query(ctx context.Context, req api.QueryRequest, out api.Rows) error
	Explain(ctx context.Context, req api.ExplainRequest) (api.Plan, error)
	Tables(ctx context.Context) ([]api.Table, error)
	Audit(ctx context.Context) (api.Audit, error)
	api.Jobs
}

const nodeFlag = "node"

// addNodeFlag adds the flag that [dirFlag.service] reads.
func addNodeFlag(cmd *cobra.Command) {
	cmd.Flags().String(nodeFlag, "", "for a user, the `NAME` of the node to ask; exit 4 if it is down (default the nearest)")
}

// service returns the member's: a client for a node's daemon, or the user itself.
func (d *dirFlag) service(cmd *cobra.Command) (service, error) {
	dir, err := d.path()
	if err != nil {
		return nil, err
	}
	entry, _ := cmd.Flags().GetString(nodeFlag) // not every command has it
	identity, err := state.Folder(dir).IdentityFile().Load()
	switch {
	case entry == "" && cmd.Flags().Changed(nodeFlag):
		return nil, fault.New(fault.Invalid, "--node is empty").Fix("Name a node, or leave it out.")
	case err == nil && identity.Certificate.User():
		return user.Open(dir, entry, func(warning string) { output.Warn(cmd.ErrOrStderr(), warning) })
	case entry == "": // The daemon's client has the words for a folder that cannot be read.
	case err != nil:
		return nil, err
	case entry != identity.Certificate.Name():
		return nil, fault.New(fault.Invalid, "%s is a node, and so is its own entry", identity.Certificate.Name()).
			Fix("Leave out --node, or give a user's --dir.")
	}
	return api.NewClient(dir)
}
