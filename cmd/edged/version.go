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
		Long:    "Print this binary's version, as --version does. Nodes work together if their\nprotocol is the same.",
		Example: "  edged version",
		Args:    cobra.NoArgs,
	}
	addDirFlag(cmd) // so that a wrapper can pass --dir to every command
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), versionLine())
		return err
	}
	return cmd
}

// addVersionFlag makes --version print what the command does. Cobra's own flag would also take -v.
func addVersionFlag(root *cobra.Command) {
	root.Version = versionLine()
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print this binary's version")
}

func versionLine() string {
	return fmt.Sprintf("edged %s (protocol %d, %s, %s/%s)", version.String(), mesh.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
