package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/user"
	"github.com/edged/edged/internal/cluster/state"
)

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
	cmd.Flags().String(nodeFlag, "", "for a user, the `NAME` of the node at which to enter (default the nearest)")
}

// service returns that of the member in the folder.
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
		return user.Open(dir, entry, func(warning string) { warn(cmd.ErrOrStderr(), []string{warning}) })
	case entry == "": // The daemon's client has the words for a folder that cannot be read.
	case err != nil:
		return nil, err
	case entry != identity.Certificate.Name():
		return nil, fault.New(fault.Invalid, "%s is a node, and so is its own entry", identity.Certificate.Name()).
			Fix("Leave out --node, or give a user's --dir.")
	}
	return api.NewClient(dir)
}
