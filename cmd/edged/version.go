package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/cluster/mesh"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this binary's version",
		Long:    "Print this binary's version. Nodes work together if their protocol is the same.",
		Example: "  edged version",
		Args:    cobra.NoArgs,
	}
	addDirFlag(cmd) // so that a wrapper can pass --dir to every command
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "edged %s (protocol %d, %s, %s/%s)\n",
			version.String(), mesh.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	}
	return cmd
}
