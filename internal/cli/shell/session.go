// Package shell is `edged query` with no SQL given. A [Session] runs statements and backslash
// commands from a script, or from a person at a terminal with editing, history and completion.
package shell

import (
	"context"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream"
)

// Service is what the shell asks of a member.
type Service interface {
	Query(ctx context.Context, req api.QueryRequest, out api.Rows) error
	Explain(ctx context.Context, req api.ExplainRequest) (api.Plan, error)
	Tables(ctx context.Context) ([]api.Table, error)
}

// Options describes a session. Its commands can change Format and AllowPartial.
type Options struct {
	Service Service
	// Daemon returns the client for continuous queries, which only a node runs.
	Daemon         func() (*api.Client, error)
	Stdout, Stderr io.Writer
	Format         render.Format
	AllowPartial   bool
}

// Session is one run of the shell.
type Session struct {
	service        Service
	daemon         func() (*api.Client, error)
	stdout, stderr io.Writer

	format                                 render.Format
	timing, allowPartial, fromStart, final bool
	// last is the latest statement.
	last string
	// interactive says that a person is at the terminal.
	interactive bool

	// tables is for completion, and was fetched at listed.
	tables []Table
	listed time.Time
}

// NewSession returns one that has run nothing.
func NewSession(o Options) *Session {
	return &Session{service: o.Service, daemon: o.Daemon, stdout: o.Stdout, stderr: o.Stderr, format: o.Format, allowPartial: o.AllowPartial}
}

func (s *Session) runEntry(ctx context.Context, entry string) error {
	if !utf8.ValidString(entry) {
		return ErrNotUTF8
	}
	if command, ok := strings.CutPrefix(entry, `\`); ok {
		return s.command(ctx, command)
	}
	switch first, rest := firstWord(entry); {
	case first == "explain":
		return s.explain(ctx, rest)
	case first == "show" && sqltree.Same(rest, "tables"):
		return s.describe(ctx, "")
	case first == "describe" && isOneWord(rest):
		return s.describe(ctx, rest)
	case len(entry) > query.MaxSQL:
		return query.ErrTooLong
	}
	s.last = entry
	if s.interactive && stream.IsContinuous(entry) {
		return s.watch(ctx, entry)
	}
	out := output.NewAnswerPrinter(s.stdout, s.stderr, s.format)
	if err := out.Finish(s.service.Query(ctx, api.QueryRequest{SQL: entry, AllowPartial: s.allowPartial, Progress: out.ShowsProgress()}, out)); err != nil {
		return err
	}
	if s.timing {
		output.Tell(s.stderr, "%s in %s", output.Counted(out.Count(), "row"), output.Milliseconds(api.Millis(out.Took())))
	} else if s.interactive {
		output.Tell(s.stderr, "%s", output.Counted(out.Count(), "row"))
	}
	return nil
}

// firstWord returns a statement's, folded, and the text after it.
func firstWord(sql string) (word, rest string) {
	for at, token := range sqltree.Tokens(sql) {
		return sqltree.Fold(token), strings.TrimSpace(sql[at+len(token):])
	}
	return "", ""
}

func isOneWord(sql string) bool {
	word, rest := firstWord(sql)
	return word != "" && rest == ""
}

func (s *Session) watch(ctx context.Context, cql string) error {
	client, err := s.daemon()
	if err != nil {
		return err
	}
	out := &announcedWatch{output.NewWatchPrinter(s.stdout, s.stderr, s.format), s.stderr}
	err = out.End(ctx, client.Watch(ctx, api.WatchRequest{SQL: cql, FromStart: s.fromStart, AllowPartial: s.allowPartial, Final: s.final}, out))
	if err == nil {
		output.Tell(s.stderr, "\n%s", output.Counted(out.Count(), "row"))
	}
	return err
}

// announcedWatch says how to get the prompt back.
type announcedWatch struct {
	*output.WatchPrinter
	stderr io.Writer
}

func (w announcedWatch) Head(head api.Head) error {
	output.Tell(w.stderr, "Watching, until Ctrl-C.")
	return w.WatchPrinter.Head(head)
}

// listTables also notes the names, for completion.
func (s *Session) listTables(ctx context.Context) ([]api.Table, error) {
	tables, err := s.service.Tables(ctx)
	s.listed = time.Now()
	if err != nil {
		return nil, err
	}
	s.tables = make([]Table, len(tables))
	for i, t := range tables {
		s.tables[i].Name = t.Name
		for _, c := range t.Columns {
			s.tables[i].Columns = append(s.tables[i].Columns, c.Name)
		}
	}
	return tables, nil
}

// ErrNotUTF8 refuses SQL with stray bytes. JSON would carry a substitute for each, and a literal would then match nothing.
var ErrNotUTF8 = fault.New(fault.Invalid, "the SQL is not UTF-8").Fix("Save it as UTF-8, or as UTF-16 with a byte-order mark.")
