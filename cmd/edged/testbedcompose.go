package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api/probe"
	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/systemd"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/testbedctl"
)

func newTestbedImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "image",
		Short:   "Build the image that Compose files run",
		Long:    "Build a Docker image from scratch, out of this edged and the libraries that it loads.\nNothing is pulled.",
		Example: "  edged testbed image --program tesseract",
		Args:    cobra.NoArgs,
	}
	var programs []string
	addProgramFlag(cmd, &programs)
	image := addImageFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		self, err := os.Executable()
		if err = cmp.Or(err, docker.Check()); err != nil {
			return err
		}
		if err := docker.Build(*image, self, programs); err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Built the image %s.", *image)
		return nil
	}
	return cmd
}

func addImageFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("image", docker.Image, "the image's `NAME`")
}

func newTestbedComposeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compose FILE",
		Short: "Write a Compose file for a topology",
		Long: `Write a Compose file that runs a topology, with the image of "edged testbed
image". It overwrites only a file that it wrote.`,
		Example: `  edged testbed compose topology.toml
  edged testbed image
  docker compose up`,
		Args: cobra.ExactArgs(1),
	}
	file := cmd.Flags().StringP("output", "o", "", "the `FILE` to write (default compose.yaml, beside the topology)")
	image := addImageFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := cmp.Or(*file, filepath.Join(filepath.Dir(args[0]), "compose.yaml"))
		if err := testbedctl.WriteComposeFile(args[0], path, *image); err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Wrote %s. Its first lines say how to run it.", path)
		return nil
	}
	return cmd
}

// newContainerCommands returns those that only a Compose file's containers run.
func newContainerCommands(name *testbedName) []*cobra.Command {
	inNode := func(run func(ctx context.Context, dir string, args []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			dir, err := defaultDir(systemd.DefaultDir)
			if err != nil {
				return err
			}
			return run(cmd.Context(), dir, args)
		}
	}
	commands := []*cobra.Command{
		{Use: "host ADDRESS", Short: "Run a node's daemon behind the shaper", Args: cobra.ExactArgs(1), RunE: inNode(runHost)},
		{Use: "met PEER...", Short: "Succeed if this node has met the peers", RunE: inNode(probe.Met)},
		{
			Use: "formed", Short: "Succeed if this node knows every node's tables", Args: cobra.NoArgs,
			RunE: inNode(func(ctx context.Context, dir string, _ []string) error { return probe.Formed(ctx, dir) }),
		},
		{Use: "shaper", Short: "Fill the nodes' volumes, and carry their packets", Args: cobra.NoArgs, RunE: name.runShaper},
	}
	for _, cmd := range commands {
		cmd.Hidden = true
	}
	return commands
}

func runHost(ctx context.Context, dir string, args []string) error {
	if err := testbedctl.PlugIn(ctx, dir, args[0]); err != nil || ctx.Err() != nil {
		return err
	}
	return runDaemon(ctx, dir)
}

func (n *testbedName) runShaper(cmd *cobra.Command, _ []string) error {
	server, err := testbedctl.ShaperServer(string(*n))
	if err != nil {
		return err
	}
	ctx, stop := untilHangup(cmd.Context())
	defer stop()
	return server.Run(ctx, func(reply testbedctl.Reply) error {
		output.Tell(cmd.ErrOrStderr(), "Carrying the packets of %d nodes.", len(reply.Nodes))
		return nil
	})
}
