package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/cli/output"
)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --name NAME",
		Short: "Make a cluster and its first node",
		Long: `Make a cluster and its first node, in a folder that holds no member yet. This
node holds the cluster key, so it can invite, change and revoke members. Whoever
can read its folder can admit anyone. Back the key up with "edged key export".

A name or a tag has up to 63 ASCII letters, digits, dots, hyphens and
underscores, and starts with a letter or a digit. A member has up to 16 tags.`,
		Example: "  edged init --name hub --level 2 --tag clinic",
		Args:    cobra.NoArgs,
	}
	dirFlag, member := addDirFlag(cmd), addMemberFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		if err := agent.Init(dir, *member); err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Made a cluster in %s, with %s at level %d as its first node.\n%s Then add others with `edged invite`.",
			dir, member.Name, member.Level, dirFlag.nextStep(dir))
		return nil
	}
	return cmd
}
