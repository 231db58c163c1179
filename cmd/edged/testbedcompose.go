package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/rig"
	"github.com/edged/edged/testbed"
)

// shaperStartTimeout is how long a relayed request waits for the shaper to listen.
const shaperStartTimeout = 30 * time.Second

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
		tell(cmd.ErrOrStderr(), "Built the image %s.", *image)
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
		Example: `  edged testbed compose topology.toml
  edged testbed image
  docker compose up`,
		Args: cobra.ExactArgs(1),
	}
	output := cmd.Flags().StringP("output", "o", "", "the `FILE` to write (default compose.yaml, beside the topology)")
	image := addImageFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		topology, err := testbed.Load(args[0])
		if err != nil {
			return err
		}
		path := cmp.Or(*output, filepath.Join(filepath.Dir(args[0]), "compose.yaml"))
		text, err := topology.ComposeFile(filepath.Dir(path), *image)
		if err != nil {
			return err
		}
		header, _, _ := bytes.Cut(text, []byte("\n"))
		if old, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && !bytes.HasPrefix(old, header) {
			return fault.New(fault.Invalid, "%s exists, and this command did not write it", path).Fix("Remove it, or name another with --output.")
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			return fault.From(err).Fix("Name a file that this user can write with --output.")
		}
		tell(cmd.ErrOrStderr(), "Wrote %s. Its first lines say how to run it.", path)
		return nil
	}
	return cmd
}

// newContainerCommands returns those that only a Compose file's containers run.
func newContainerCommands(name *testbedName) []*cobra.Command {
	inNode := func(run func(ctx context.Context, dir string, args []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			dir, err := defaultDir(serviceDir)
			if err != nil {
				return err
			}
			return run(cmd.Context(), dir, args)
		}
	}
	commands := []*cobra.Command{
		{Use: "host ADDRESS", Short: "Run a node's daemon behind the shaper", Args: cobra.ExactArgs(1), RunE: inNode(runHost)},
		{Use: "met PEER...", Short: "Succeed if this node has met the peers", RunE: inNode(rig.Met)},
		{
			Use: "formed", Short: "Succeed if this node knows every node's tables", Args: cobra.NoArgs,
			RunE: inNode(func(ctx context.Context, dir string, _ []string) error { return rig.Formed(ctx, dir) }),
		},
		{Use: "shaper", Short: "Fill the nodes' volumes, and carry their packets", Args: cobra.NoArgs, RunE: name.runShaper},
		{Use: "relay", Short: "Pass a request on standard input to the shaper", Args: cobra.NoArgs, RunE: name.relay},
	}
	for _, cmd := range commands {
		cmd.Hidden = true
	}
	return commands
}

func runHost(ctx context.Context, dir string, args []string) error {
	ip, err := netip.ParseAddr(args[0])
	if err != nil || !shaper.Subnet.Contains(ip) {
		return fault.New(fault.Invalid, "%.80q is not an address in %s", args[0], shaper.Subnet).Fix("Write the file again with `edged testbed compose`.")
	}
	device, err := netns.OpenDevice(ip)
	if err != nil {
		return fault.From(err).Fix("Give the container NET_ADMIN and %s, or use the process back end, which needs nothing.", netns.TUNPath)
	}
	if rig.Plug(ctx, dir, device) != nil {
		return nil // stopped while it waited for the shaper
	}
	return runDaemon(ctx, dir)
}

func (n *testbedName) runShaper(cmd *cobra.Command, _ []string) error {
	text := os.Getenv(rig.TopologyVariable)
	if text == "" {
		return fault.New(fault.Invalid, "%s is not set", rig.TopologyVariable).Fix("Write a Compose file with `edged testbed compose`, and run that.")
	}
	path := filepath.Join(rig.NodesDir, "."+rig.TopologyVariable) // no node's name starts with a dot
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	topology, err := testbed.Load(path)
	if err != nil {
		return err
	}
	server := testbedServer{name: string(*n), topology: topology, options: testbed.Options{Backend: rig.Sockets, NoDaemons: true}}
	return server.run(cmd.Context(), func(reply rig.Reply) error {
		tell(cmd.ErrOrStderr(), "Carrying the packets of %d nodes.", len(reply.Nodes))
		return nil
	})
}

func (n *testbedName) relay(cmd *cobra.Command, _ []string) error {
	var req rig.Request
	if err := json.NewDecoder(cmd.InOrStdin()).Decode(&req); err != nil {
		return err
	}
	retry := time.NewTicker(50 * time.Millisecond)
	defer retry.Stop()
	for deadline := time.Now().Add(shaperStartTimeout); ; <-retry.C {
		reply, err := n.call(cmd, req)
		if err == nil || fault.From(err).Kind != fault.Unreachable || time.Now().After(deadline) {
			return rig.WriteReply(cmd.OutOrStdout(), reply, err)
		}
	}
}
