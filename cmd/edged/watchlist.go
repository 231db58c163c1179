package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/stream"
)

const (
	// maxWatchWarnings is the most causes that a list warns of, and namedWatches the most queries that each warning names.
	maxWatchWarnings = 20
	namedWatches     = 3
)

var watchColumns = []render.Column{
	{Name: "name"}, {Name: "state"}, {Name: "into"}, {Name: "rate", Kind: render.Number}, {Name: "lag_seconds", Kind: render.Number},
	{Name: "events", Kind: render.Number}, {Name: "results", Kind: render.Number}, {Name: "late", Kind: render.Number}, {Name: "lost", Kind: render.Number},
	{Name: "unreachable", Kind: render.RawJSON}, {Name: "sql"}, {Name: "revisions", Kind: render.Number}, {Name: "failed", Kind: render.Number},
}

// arranged puts the SQL, which is long, at the end of a table. Scripts read the other formats, so a new column comes last there.
func arranged[Cells ~[]T, T any](format render.Format, cells Cells) Cells {
	if format != render.Table {
		return cells
	}
	sql := slices.IndexFunc(watchColumns, func(c render.Column) bool { return c.Name == "sql" })
	return slices.Concat(cells[:sql], cells[sql+1:], cells[sql:sql+1])
}

func newWatchListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [NAME...]",
		Short: "List this node's standing queries",
		Long: `List this node's standing queries, or those named, and warn of what holds each up.

  state        starting; running; waiting for a source, a table or a broker; or
               failed, after which it is tried again
  rate         the events that it has read in a second, lately
  lag_seconds  how long its oldest unread event has waited, or how far its results
               are behind the foremost source
  late, lost   the events that came after their results, and those that retention
               dropped unread
  revisions    the windows that it has given again
  failed       the rows on which an expression failed, and the results that its
               stream or broker would not take
  unreachable  the nodes whose events it cannot get

In JSON, a query that has a warning also has it as problem or failure.`,
		Example: "  edged watch list\n  edged watch list smog --format json",
		Args:    cobra.ArbitraryArgs,
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *api.Client, names []string) error {
		list, err := client.ListWatches(cmd.Context())
		if err == nil && len(names) > 0 {
			list, err = pickWatches(list, names)
		}
		if err != nil {
			return err
		}
		warnOfWatches(cmd.ErrOrStderr(), list)
		return printWatches(cmd.OutOrStdout(), *format, list)
	})
	return cmd
}

func pickWatches(list []stream.Status, names []string) (picked []stream.Status, err error) {
	for _, name := range names {
		i := slices.IndexFunc(list, func(w stream.Status) bool { return w.Name == name })
		if i < 0 {
			return nil, fault.New(fault.Invalid, "this node has no standing query %.80q", name).Fix("`edged watch list` lists them, at the node where each was created.")
		}
		picked = append(picked, list[i])
	}
	return picked, nil
}

func printWatches(stdout io.Writer, format render.Format, list []stream.Status) error {
	out := render.NewWriter(stdout, format, arranged(format, watchColumns))
	for _, w := range list {
		if format == render.Table {
			w.SQL = strings.Join(strings.Fields(w.SQL), " ")
		}
		row := render.Row{
			&w.Name, &w.State, &w.Into, new(fmt.Sprintf("%.1f", w.Rate)), new(fmt.Sprintf("%.1f", w.Lag.Seconds())),
			output.IntCell(w.Events), output.IntCell(w.Results), output.IntCell(w.Late), output.IntCell(w.Lost),
			output.ListCell(format, w.Unreachable), &w.SQL, output.IntCell(w.Revisions), output.IntCell(w.Failed),
		}
		causes := []render.Field{{Column: render.Column{Name: "problem"}, Value: &w.Problem}, {Column: render.Column{Name: "failure"}, Value: &w.Failure}}
		if err := out.WriteWith(arranged(format, row), slices.DeleteFunc(causes, func(f render.Field) bool { return *f.Value == "" })); err != nil {
			return err
		}
	}
	return out.Close()
}

// watchWarning is what some queries have in common: a state and its cause, or else the latest cause of a row's failure.
type watchWarning struct{ state, cause string }

// warnOfWatches warns once of each cause, since one broker or node can hold up thousands of queries.
func warnOfWatches(stderr io.Writer, list []stream.Status) {
	var warnings []watchWarning
	names := map[watchWarning][]string{}
	add := func(w watchWarning, name string) {
		if w.cause == "" {
			return
		}
		if names[w] == nil {
			warnings = append(warnings, w)
		}
		names[w] = append(names[w], name)
	}
	for _, w := range list {
		add(watchWarning{w.State, w.Problem}, w.Name)
	}
	for _, w := range list {
		add(watchWarning{cause: w.Failure}, w.Name)
	}
	for _, w := range warnings[:min(len(warnings), maxWatchWarnings)] {
		output.Warn(stderr, w.word(names[w]))
	}
	if more := len(warnings) - maxWatchWarnings; more > 0 {
		output.Warn(stderr, fmt.Sprintf("and %d more; `edged watch list NAME` has one query's, and --format jsonl has all", more))
	}
}

func (w watchWarning) word(names []string) string {
	who, is, has := strings.Join(names[:min(len(names), namedWatches)], ", "), "is", "has"
	if len(names) > 1 {
		is, has = "are", "have"
	}
	if len(names) > namedWatches {
		who += fmt.Sprintf(" and %d more", len(names)-namedWatches)
	}
	if w.state == "" {
		return fmt.Sprintf("%s %s left out rows that failed, of which the latest: %s", who, has, w.cause)
	}
	return fmt.Sprintf("%s %s %s: %s", who, is, w.state, w.cause)
}
