package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/output"
)

// fromFlag is true for a query that starts with the retained events.
type fromFlag bool

func (f *fromFlag) String() string { return map[fromFlag]string{false: "now", true: "start"}[*f] }
func (*fromFlag) Type() string     { return "WHEN" }

func (f *fromFlag) Set(text string) error {
	if text != "start" && text != "now" {
		return errors.New("it is start or now")
	}
	*f = text == "start"
	return nil
}

// addWatchFlags returns the function that reads a continuous query from a command's flags and arguments.
func addWatchFlags(cmd *cobra.Command) func(args []string) (api.WatchRequest, error) {
	statement, from := addStatementFlags(cmd), new(fromFlag)
	cmd.Flags().Var(from, "from", "start, to run over the retained events first, or now")
	final := cmd.Flags().Bool("final", false, "wait for every source, leave late events out, and never revise a result")
	cmd.Flags().Lookup("allow-partial").Usage = "go on without a joined table's unreachable shards, and under --final without a source"
	return func(args []string) (api.WatchRequest, error) {
		req, err := statement.request(cmd, args)
		return api.WatchRequest{SQL: req.SQL, FromStart: bool(*from), AllowPartial: req.AllowPartial, Final: *final}, err
	}
}

func newWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [CQL]",
		Short: "Run a continuous query, and print each result as it comes",
		Long: `Run a continuous query over the streams of all nodes, until Ctrl-C. It is SQL in
which a stream takes a window:

  [RANGE 10 MINUTES]                  the last ten minutes
  [RANGE 1 HOUR SLIDE 10 MINUTES]     an hour, every ten minutes; ZONE 'Europe/Oslo' may follow
  [SESSION 5 MINUTES BY device]       each key's events up to a gap
  [ROWS 100], [PARTITION BY clerk ROWS 5], [NOW], [UNBOUNDED]

A window with a SLIDE, or a session, gives its rows when it closes, and has
window_start and window_end. For the others, SELECT ISTREAM gives the rows that are
new to the result, DSTREAM those that have left it, and RSTREAM all of it.

A query of one event at a time answers as each arrives. A window that has closed is
revised by late events: its new rows replace all of its earlier ones. If a source
stays unreachable, the window closes as partial, and is revised on its return. In
JSON such rows have _revision and _partial, and a window that is left with no rows
gives one object with "_retracted": true. In other formats, warnings tell of them.`,
		Example: `  edged watch "SELECT window_start, station, avg(pm25) FROM air [RANGE 1 MINUTE SLIDE 1 MINUTE] GROUP BY ALL"
  edged watch --from start --format jsonl "SELECT * FROM air [NOW] WHERE pm25 > 150"
  edged watch --final --format csv "SELECT window_end, count(*) FROM air [RANGE 1 HOUR SLIDE 1 HOUR] GROUP BY ALL"`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, format, request := addDirFlag(cmd), addFormatFlag(cmd), addWatchFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req, err := request(args)
		if err != nil {
			return err
		}
		client, err := dir.client()
		if err != nil {
			return err
		}
		out := output.NewWatchPrinter(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format)
		return out.End(cmd.Context(), client.Watch(cmd.Context(), req, out))
	}
	cmd.AddCommand(newWatchCreateCommand(), newWatchListCommand(), newWatchDropCommand())
	return cmd
}
