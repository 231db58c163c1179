// Command edged turns a few Linux boxes into a private cluster with no server.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/cli/output"
	_ "github.com/edged/edged/internal/engine/ceiling" // a query that outgrows the machine fails, and the daemon lives
)

func main() {
	// A zone that cannot be read is the daemon's to report. Other commands can do with UTC.
	if zone, err := host.Zone(); err == nil {
		time.Local = zone
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean end. A second then kills.
	context.AfterFunc(ctx, stop)
	root := newRootCommand()
	root.SetArgs(withComments(os.Args[1:]))
	if cmd, err := root.ExecuteContextC(ctx); err != nil {
		e, ok := errors.AsType[*fault.Error](err)
		if !ok {
			e = usageError(cmd, err)
		}
		output.Tell(os.Stderr, "edged: %v", e)
		os.Exit(int(e.Kind))
	}
}

// withComments keeps SQL that begins with a comment from being taken for a flag.
func withComments(args []string) []string {
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); i > 0 && slices.Contains([]string{"query", "explain", "watch"}, args[0]) && strings.HasPrefix(name, "--") && strings.ContainsAny(name, " \n") {
			args[i] = " " + arg
		}
	}
	return args
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "edged",
		Short: "A private cluster of small computers, with no server",
		Long: `edged turns a few Linux boxes into a private cluster with no server.

Exit codes: 0 done; 1 failed while running; 2 wrong usage, config or SQL;
3 refused by privacy policy; 4 needed data or nodes are unreachable.`,
		Example: `  edged init --name hub      # on the first box
  edged run &
  edged invite --name lab    # prints a join token

  edged join TOKEN           # on the second box
  edged run &
  edged query "SELECT count(*) FROM visits"

  edged demo                 # or see it all at work, on this machine alone`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			guardTerminal(cmd)
			if err := protectMemory(cmd); err != nil {
				return err
			}
			return actAsOwner(cmd, args)
		},
	}
	root.AddCommand(
		newInitCommand(),
		newInviteCommand(),
		newJoinCommand(),
		newRunCommand(),
		newReloadCommand(),
		newServiceCommand(),
		newStatusCommand(),
		newDoctorCommand(),
		newPeersCommand(),
		newMemberCommand(),
		newKeyCommand(),
		newTokenCommand(),
		newTLSCommand(),
		newTablesCommand(),
		newQueryCommand(),
		newExplainCommand(),
		newWatchCommand(),
		newAuditCommand(),
		newPublishCommand(),
		newTaskCommand(),
		newDemoCommand(),
		newTestbedCommand(),
		newVersionCommand(),
	)
	addCompletion(root)
	explainArgs(root)
	classifyErrors(root)
	return root
}

// classifyErrors gives a kind to every error from running a command. An error
// with none is then cobra's, about the command line.
func classifyErrors(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			switch err := run(cmd, args); {
			case err == nil:
				return nil
			case errors.Is(err, context.Canceled):
				return fault.New(fault.Failed, "interrupted")
			default:
				return fault.From(err)
			}
		}
	}
	for _, sub := range cmd.Commands() {
		classifyErrors(sub)
	}
}

func usageError(cmd *cobra.Command, err error) *fault.Error {
	cause, near, ok := strings.Cut(err.Error(), "\n\nDid you mean this?")
	e := fault.New(fault.Invalid, "%s", cause)
	if ok {
		return e.Fix("Did you mean %s?", strings.Join(strings.Fields(near), " or "))
	}
	return e.Fix("See `%s --help`.", cmd.CommandPath())
}

// guardTerminal keeps rows from commanding a terminal. CSV and JSON carry values exactly, which suits only a file or a pipe.
func guardTerminal(cmd *cobra.Command) {
	if cmd.Flags().Lookup("format") != nil && output.IsTerminal(os.Stdout) {
		cmd.SetOut(output.Printable(os.Stdout))
	}
}
