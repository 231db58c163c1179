// Command edged turns a few Linux boxes into a private cluster with no server.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/cli/output"
	_ "github.com/edged/edged/internal/engine/ceiling" // a query that outgrows the machine fails, and the daemon lives
)

//go:generate go test -run TestThePageOfCommandsIsCurrent -update-reference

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
			e = usageError(cmd, os.Args[1:], err)
		}
		output.Tell(os.Stderr, "edged: %v", e)
		os.Exit(int(e.Kind))
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "edged",
		Short: "A private cluster of small computers, with no server",
		Long: `edged turns a few Linux boxes into a private cluster with no server.

A member of the cluster is a folder. It holds your optional edged.toml, the
member's keys in state/, and a running daemon's socket, edged.sock. Whoever may
open that acts as the node. A command uses the first of these folders:

  --dir DIR
  $EDGED_DIR
  /var/lib/edged, if it exists
  edged in $XDG_CONFIG_HOME, or in ~/.config

A node runs a daemon, which commands talk to. A user runs none, but can use
query, explain, tables, task, status, peers, member list, audit and doctor. The
commands that need a node exit 2 in its folder.

Results go to standard output, and all else to standard error. An error is a
line of cause and a line of remedy. Commands that print rows take --format:

  table        aligned columns, for people (the default)
  csv          a header and rows; NULL is an empty field, and empty text is ""
  spreadsheet  CSV with a byte-order mark, in which formulas stay text
  json         one array of objects
  jsonl        an object on each line

In JSON, numbers keep all their digits, a query's lists, structs and NaN are
strings, and a repeated column name a becomes a_1. In a table, and in any format
on a terminal, control characters are escaped.

Exit codes:

  0  done
  1  failed while running, or interrupted
  2  wrong usage, config or SQL
  3  refused by privacy policy
  4  needed data or nodes are unreachable, or this node's daemon is not running`,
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
	addGroup(root, "Run a node", newInitCommand(), newJoinCommand(), newRunCommand(), newReloadCommand(), newServiceCommand(), newStatusCommand(), newDoctorCommand())
	addGroup(root, "Members and access", newInviteCommand(), newPeersCommand(), newMemberCommand(), newKeyCommand(), newTokenCommand(), newTLSCommand(), newAuditCommand())
	addGroup(root, "Data and jobs", newTablesCommand(), newQueryCommand(), newExplainCommand(), newPublishCommand(), newWatchCommand(), newTaskCommand())
	addGroup(root, "Try it on one machine", newDemoCommand(), newTestbedCommand())
	root.AddCommand(newVersionCommand())
	addVersionFlag(root)
	addCompletion(root)
	explainArgs(root)
	classifyErrors(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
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

// guardTerminal keeps rows from commanding a terminal. CSV and JSON carry values exactly, which suits only a file or a pipe.
func guardTerminal(cmd *cobra.Command) {
	if cmd.Flags().Lookup("format") != nil && output.IsTerminal(os.Stdout) {
		cmd.SetOut(output.Printable(os.Stdout))
	}
}
