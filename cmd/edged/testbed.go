package main

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/testbedctl"
)

// testbedName is the value of --name, which all of the testbed's commands take.
type testbedName string

func (n *testbedName) call(cmd *cobra.Command, req testbedctl.Request) (testbedctl.Reply, error) {
	home, err := testbedctl.HomeOf(string(*n))
	if err != nil {
		return testbedctl.Reply{}, err
	}
	return home.Call(cmd.Context(), req)
}

const defaultTestbed = "default"

// testbedHint matches a quoted command that acts on one testbed, up to its closing quote.
var testbedHint = regexp.MustCompile("`edged testbed (?:up|down|start)[^`]*")

// hint adds --name to the commands that a text advises.
func (n *testbedName) hint(text string) string {
	if *n == defaultTestbed {
		return text
	}
	return testbedHint.ReplaceAllStringFunc(text, func(command string) string { return command + " --name " + string(*n) })
}

// hintInErrors does so for a command's remedies, most of which are written where the name is not known.
func (n *testbedName) hintInErrors(cmd *cobra.Command) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if e, ok := errors.AsType[*fault.Error](err); ok && n.hint(e.Remedy) != e.Remedy {
			return e.Fix("%s", n.hint(e.Remedy))
		}
		return err
	}
}

func newTestbedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "testbed",
		Short: "Run a whole cluster on this machine, with slow links and faults",
		Long: `Run the cluster of a topology file on this machine: its nodes with their levels,
tables and caps, and its links with their delays, rates and losses. A command
that the testbed's back end cannot do exits 2. Each takes --name, not --dir.`,
		Example: `  edged testbed up examples/farm/topology.toml --detach
  edged testbed run office edged query "SELECT count(*) FROM readings"
  edged testbed link office barn --delay 300ms --rate 256kbit
  edged testbed cut north
  edged testbed down`,
		// Cobra would answer a mistyped subcommand with help, and exit 0.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			e := fault.New(fault.Invalid, "unknown command %.80q for %q", args[0], cmd.CommandPath())
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return e.Fix("Did you mean %s?", strings.Join(near, " or "))
			}
			return e.Fix("See `%s --help`.", cmd.CommandPath())
		},
		SuggestionsMinimumDistance: 2,
	}
	name := new(testbedName)
	cmd.PersistentFlags().StringVar((*string)(name), "name", defaultTestbed, "the testbed's `NAME`, so that several can be up")
	simple := func(op testbedctl.Op, args, short string) *cobra.Command {
		return &cobra.Command{
			Use: string(op) + " " + args, Short: short, Example: "  edged testbed " + string(op) + " barn", Args: cobra.MinimumNArgs(1),
			RunE: func(cmd *cobra.Command, nodes []string) error {
				_, err := name.call(cmd, testbedctl.Request{Op: op, Nodes: nodes})
				return err
			},
		}
	}
	cmd.AddCommand(
		newTestbedUpCommand(name),
		newTestbedDownCommand(name),
		newTestbedRunCommand(name),
		newTestbedNodesCommand(name),
		newTestbedLinksCommand(name),
		newTestbedLinkCommand(name),
		simple(testbedctl.OpCut, "NODE [OTHER...]", "Drop all packets between a node and some others, or all others"),
		simple(testbedctl.OpHeal, "NODE [OTHER...]", "Undo a cut"),
		simple(testbedctl.OpKill, "NODE...", "Kill daemons, with no word to their peers"),
		simple(testbedctl.OpStop, "NODE...", "Stop daemons cleanly"),
		simple(testbedctl.OpStart, "NODE...", "Start daemons, and wait until the nodes that can meet have met"),
		simple(testbedctl.OpFreeze, "NODE...", "Suspend daemons, with their sockets open (namespaces, compose)"),
		simple(testbedctl.OpThaw, "NODE...", "Undo a freeze"),
		newTestbedMoveCommand(name),
		simple(testbedctl.OpFill, "NODE...", "Leave no room on the nodes' disks (namespaces)"),
		simple(testbedctl.OpFree, "NODE...", "Undo a fill"),
		newTestbedImageCommand(),
		newTestbedComposeCommand(),
	)
	for _, sub := range cmd.Commands() {
		name.hintInErrors(sub)
	}
	cmd.AddCommand(newContainerCommands(name)...)
	return cmd
}

func newTestbedRunCommand(name *testbedName) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run NODE PROGRAM [ARG...]",
		Short: "Run a program on a node's host",
		Long: `Run a program on a node's host, with EDGED_DIR set to the node's folder and edged
in its PATH. Its input, output and exit code are this command's. Give --name
before NODE.

On the process back end its traffic crosses no link. A container has only edged
and each --program of "edged testbed up".`,
		Example: `  edged testbed run office edged peers
  edged testbed run office ping 10.77.0.2    # on the namespaces back end`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			node, argv := args[0], args[1:]
			if len(argv) > 1 && argv[0] == "--" {
				argv = argv[1:]
			}
			reply, err := name.call(cmd, testbedctl.Request{Op: testbedctl.OpRun, Nodes: []string{node}})
			if err != nil {
				return err
			}
			// Said first, since the program replaces this process.
			if reply.Stopped && filepath.Base(argv[0]) == "edged" {
				output.Tell(cmd.ErrOrStderr(), name.hint("warning: %[1]s is stopped; `edged testbed start %[1]s` brings it back"), node)
			}
			run := exec.Command(reply.Prefix[0], slices.Concat(reply.Prefix[1:], argv)...)
			run.Env = append(os.Environ(), reply.Env...)
			if run.Err != nil {
				return run.Err
			}
			return syscall.Exec(run.Path, run.Args, run.Environ())
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func newTestbedLinkCommand(name *testbedName) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "link NODE OTHER",
		Short:   "Change a link's delay, rate or loss",
		Example: "  edged testbed link office barn --delay 300ms --rate 256kbit --loss 2%",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, nodes []string) error {
			shape := map[string]string{}
			for _, key := range shaper.ShapeKeys {
				if flag := cmd.Flag(key); flag.Changed {
					shape[key] = flag.Value.String()
				}
			}
			_, err := name.call(cmd, testbedctl.Request{Op: testbedctl.OpLink, Nodes: nodes, Shape: shape})
			return err
		},
	}
	cmd.Flags().String("delay", "", "the round trip, a `TIME` such as 20ms")
	cmd.Flags().String("rate", "", "the `RATE` in each direction, such as 5Mbit or unlimited")
	cmd.Flags().String("loss", "", "the `SHARE` of packets lost in each direction, such as 0.5%")
	cmd.MarkFlagsOneRequired(shaper.ShapeKeys...)
	return cmd
}

func newTestbedMoveCommand(name *testbedName) *cobra.Command {
	return &cobra.Command{
		Use:   "move NODE ADDRESS",
		Short: "Give a node's host another address, with no word to its daemon (namespaces)",
		Long: `Give a node's host any free address in 10.77.0.0/24, with no word to its daemon.
It needs the namespaces back end. Links carry no mDNS, so leave one node where
it is, for the others to find.`,
		Example: "  edged testbed move barn 10.77.0.99",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			address, err := netip.ParseAddr(args[1])
			if err != nil {
				return fault.New(fault.Invalid, "%.80q is not an address", args[1]).Fix("Give one such as 10.77.0.99.")
			}
			_, err = name.call(cmd, testbedctl.Request{Op: testbedctl.OpMove, Nodes: args[:1], Address: address})
			return err
		},
	}
}

func newTestbedDownCommand(name *testbedName) *cobra.Command {
	return &cobra.Command{
		Use:     "down",
		Example: "  edged testbed down",
		Short:   "Remove the testbed, or what a killed one left",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := testbedctl.HomeOf(string(*name))
			if err != nil {
				return err
			}
			outcome, err := home.Down(cmd.Context())
			if err != nil {
				return err
			}
			switch outcome {
			case testbedctl.WasAbsent:
				output.Tell(cmd.ErrOrStderr(), "This user has no testbed named %s up, and nothing is left of one.", *name)
			case testbedctl.WasKilled:
				output.Tell(cmd.ErrOrStderr(), "The testbed named %s had ended without cleaning up. Removed what it left.", *name)
			}
			return nil
		},
	}
}

func newTestbedNodesCommand(name *testbedName) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nodes",
		Short:   "List the nodes, with their addresses and folders",
		Example: "  edged testbed nodes",
		Args:    cobra.NoArgs,
	}
	format := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := name.call(cmd, testbedctl.Request{Op: testbedctl.OpNodes})
		if err != nil {
			return err
		}
		return printTestbedNodes(cmd.OutOrStdout(), *format, reply.Nodes)
	}
	return cmd
}

func printTestbedNodes(w io.Writer, format render.Format, nodes []testbedctl.NodeState) error {
	columns := []render.Column{{Name: "name"}, {Name: "state"}, {Name: "address"}, {Name: "pid", Kind: render.Number}, {Name: "dir"}}
	rows := make([]render.Row, len(nodes))
	for i, n := range nodes {
		state, pid := "stopped", (*string)(nil)
		if n.PID != 0 {
			state, pid = "running", output.IntCell(n.PID)
		}
		if n.Frozen {
			state = "frozen"
		}
		rows[i] = render.Row{&n.Name, &state, &n.Address, pid, &n.Dir}
	}
	return render.All(w, format, columns, rows)
}

func newTestbedLinksCommand(name *testbedName) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "links",
		Short:   "List each direction of each link, with what it has carried",
		Example: "  edged testbed links --format csv",
		Args:    cobra.NoArgs,
	}
	format := addFormatFlag(cmd)
	columns := []render.Column{
		{Name: "from"}, {Name: "to"}, {Name: "delay"}, {Name: "rate"}, {Name: "loss"}, {Name: "cut", Kind: render.Bool},
		{Name: "bytes", Kind: render.Number}, {Name: "packets", Kind: render.Number}, {Name: "dropped", Kind: render.Number},
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := name.call(cmd, testbedctl.Request{Op: testbedctl.OpLinks})
		if err != nil {
			return err
		}
		rows := make([]render.Row, len(reply.Links))
		for i, l := range reply.Links {
			delay, rate, loss := shaper.Shape(l.Shape).Text()
			rows[i] = render.Row{&l.From, &l.To, &delay, &rate, &loss, new(strconv.FormatBool(l.Cut)), output.IntCell(l.Bytes), output.IntCell(l.Packets), output.IntCell(l.Dropped)}
		}
		return render.All(cmd.OutOrStdout(), *format, columns, rows)
	}
	return cmd
}
