package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/testbedctl"
	"github.com/edged/edged/testbed"
)

func newTestbedUpCommand(name *testbedName) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up FILE",
		Short: "Bring a topology up",
		Long: `Bring a topology up, and list its nodes once they have all met. It stays up until
Ctrl-C or "edged testbed down", and then all of it is removed. The back ends:

  process      every node in this process; needs nothing
  namespaces   a network namespace and a daemon for each node; needs root
  compose      a container for each node; needs Docker`,
		Example: `  edged testbed up examples/farm/topology.toml
  sudo edged testbed up examples/farm/topology.toml --backend namespaces --detach`,
		Args: cobra.ExactArgs(1),
	}
	var options testbed.Options
	cmd.Flags().StringVar((*string)(&options.Backend), "backend", string(testbed.InProcess), "the `BACKEND`: process, namespaces or compose")
	cmd.Flags().BoolVar(&options.NoDaemons, "no-daemons", false, "bring up only the hosts and their links")
	addProgramFlag(cmd, &options.Programs)
	detach := cmd.Flags().BoolP("detach", "d", false, "return once it is up, and leave it running")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		topology, err := testbed.Load(args[0])
		if err != nil {
			return err
		}
		if options.Backend == docker.ShaperBackend {
			return fault.New(fault.Invalid, "there is no back end %q", options.Backend).Fix("Use process, namespaces or compose.")
		}
		// This name outlasts the file, which go run removes and a build replaces.
		options.Binary = fmt.Sprintf("/proc/%d/exe", os.Getpid())
		server := testbedctl.Server{Name: string(*name), Topology: topology, Options: options}
		if testbedctl.IsDetached() {
			ctx, stop := untilHangup(cmd.Context())
			defer stop()
			return server.RunDetached(ctx)
		}
		announce := func(reply testbedctl.Reply, ending string) error {
			output.Warn(cmd.ErrOrStderr(), reply.Warnings...)
			defer output.Tell(cmd.ErrOrStderr(), "The testbed is up until %s.", ending)
			return printTestbedNodes(cmd.OutOrStdout(), render.Table, reply.Nodes)
		}
		if *detach {
			reply, err := testbedctl.StartDetached(cmd.Context())
			if err != nil {
				return err
			}
			return announce(reply, name.hint("`edged testbed down`"))
		}
		ctx, stop := untilHangup(cmd.Context())
		defer stop()
		return server.Run(ctx, func(reply testbedctl.Reply) error { return announce(reply, "Ctrl-C") })
	}
	return cmd
}

func addProgramFlag(cmd *cobra.Command, programs *[]string) {
	cmd.Flags().StringArrayVar(programs, "program", nil, "another `PROGRAM` of this machine to put in the image; repeat for more")
}

// untilHangup ends the context when the terminal or the reader of the output goes,
// either of which would otherwise kill the process before it had cleaned up.
func untilHangup(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
