package main

import (
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/shell"
)

func newQueryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [SQL]",
		Short: "Answer a SELECT over the cluster's tables, or open a shell",
		Long: `Answer one SELECT, in DuckDB's SQL, over the tables of all nodes.

The answer is the one that a single database with all the data would give, or an
error: exit 3 if this member may not see some of the data, and 4 if some cannot
be reached. No row is printed until the whole answer is here. Ctrl-C cancels the
work on every node. --allow-partial never leaves out a shard for its label.

With no SQL, from a pipe or a file, it runs each statement as it arrives. It
stops at the first that fails, names its line, and exits with its code. SQL is
UTF-8, or UTF-16 with a byte-order mark.

With no SQL, at a terminal, it opens a shell. EXPLAIN, SHOW TABLES, DESCRIBE NAME
and psql's \dt and \d work there, and these commands:

` + shell.Help() + `

The history is edged/history in $XDG_STATE_HOME, or in ~/.local/state.
EDGED_HISTORY names another file, or none if it is empty. A statement that
begins with a space is not saved.`,
		Example: `  edged query "SELECT _node, count(*) FROM visits GROUP BY ALL"
  edged query -f report.sql --format csv > report.csv
  edged query
  edged query --format jsonl < checks.sql`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, format, statement := addDirFlag(cmd), addFormatFlag(cmd), addStatementFlags(cmd)
	addNodeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && statement.file == "" {
			return runShell(cmd, dir, *format, statement.allowPartial)
		}
		req, err := statement.request(cmd, args)
		if err != nil {
			return err
		}
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		out := output.NewAnswerPrinter(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format)
		req.Progress = out.ShowsProgress()
		return out.Finish(client.Query(cmd.Context(), req, out))
	}
	return cmd
}

func runShell(cmd *cobra.Command, dir *dirFlag, format render.Format, allowPartial bool) error {
	client, err := dir.service(cmd)
	if err != nil {
		return err
	}
	session := shell.NewSession(shell.Options{
		Service: client, Daemon: dir.client, Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(), Format: format, AllowPartial: allowPartial,
	})
	if output.IsTerminal(cmd.InOrStdin()) {
		return session.RunInteractive(cmd.Context(), catchInterrupts)
	}
	return session.RunScript(cmd.Context(), charset.NewReader(cmd.InOrStdin()))
}

// catchInterrupts takes Ctrl-C away from main, where it would end the shell.
func catchInterrupts() <-chan os.Signal {
	signal.Ignore(os.Interrupt)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	return interrupts
}
