package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/rig"
	"github.com/edged/edged/testbed"
)

// detachedVariable tells the child of up --detach to report on its descriptor 3.
const detachedVariable = "EDGED_TESTBED_DETACHED"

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
		if options.Backend == rig.Sockets {
			return fault.New(fault.Invalid, "there is no back end %q", options.Backend).Fix("Use process, namespaces or compose.")
		}
		// This name outlasts the file, which go run removes and a build replaces.
		options.Binary = fmt.Sprintf("/proc/%d/exe", os.Getpid())
		server := testbedServer{name: string(*name), topology: topology, options: options}
		if os.Getenv(detachedVariable) != "" {
			return server.runDetached(cmd.Context())
		}
		announce := func(reply rig.Reply, ending string) error {
			warn(cmd.ErrOrStderr(), reply.Warnings)
			defer tell(cmd.ErrOrStderr(), "The testbed is up until %s.", ending)
			return printTestbedNodes(cmd.OutOrStdout(), render.Table, reply.Nodes)
		}
		if *detach {
			reply, err := startDetached(cmd.Context())
			if err != nil {
				return err
			}
			return announce(reply, name.hint("`edged testbed down`"))
		}
		return server.run(cmd.Context(), func(reply rig.Reply) error { return announce(reply, "Ctrl-C") })
	}
	return cmd
}

func addProgramFlag(cmd *cobra.Command, programs *[]string) {
	cmd.Flags().StringArrayVar(programs, "program", nil, "another `PROGRAM` of this machine to put in the image; repeat for more")
}

// startDetached runs this command line again in a session of its own, and waits
// until that is up or has cleaned up after itself.
func startDetached(ctx context.Context) (rig.Reply, error) {
	self, err := os.Executable()
	if err != nil {
		return rig.Reply{}, err
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return rig.Reply{}, err
	}
	defer report.Close()
	child := exec.Command(self, os.Args[1:]...)
	child.Env, child.ExtraFiles = append(os.Environ(), detachedVariable+"=1"), []*os.File{reporter}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = child.Start()
	reporter.Close()
	if err != nil {
		return rig.Reply{}, err
	}
	uninterrupted := context.AfterFunc(ctx, func() { _ = child.Process.Signal(syscall.SIGTERM) })
	reply, err := rig.ReadReply(report)
	if !uninterrupted() {
		err = ctx.Err()
	}
	if err != nil {
		_ = child.Wait() // its report says more than its exit code
	}
	return reply, err
}

func (s *testbedServer) runDetached(ctx context.Context) error {
	const descriptor = 3
	syscall.CloseOnExec(descriptor)
	report := os.NewFile(descriptor, "report")
	os.Unsetenv(detachedVariable)
	err := s.run(ctx, func(reply rig.Reply) error {
		defer report.Close()
		return rig.WriteReply(report, reply, nil)
	})
	if err != nil {
		_ = rig.WriteReply(report, rig.Reply{}, err) // closed if the failure came later
	}
	return err
}

// untilHangup ends the context when the terminal or the reader of the output goes,
// either of which would otherwise kill the process before it had cleaned up.
func untilHangup(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
