package main

import (
	"context"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/shell"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/sqltree"
)

// sqlShell is `edged query` with no SQL given. It runs what a person types, or a script.
type sqlShell struct {
	service        service
	dir            *dirFlag
	stdout, stderr io.Writer

	format                          render.Format
	timing, allowPartial, fromStart bool
	// last is the latest statement.
	last string
	// attended says that a person is at the terminal.
	attended bool

	tables []shell.Table
	listed time.Time
}

func (s *sqlShell) runEntry(ctx context.Context, entry string) error {
	if !utf8.ValidString(entry) {
		return errNotUTF8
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
	if s.last = entry; s.attended && query.IsContinuous(entry) {
		return s.watch(ctx, entry)
	}
	out := newAnswerPrinter(s.stdout, s.stderr, s.format)
	if err := out.finish(s.service.Query(ctx, api.QueryRequest{SQL: entry, AllowPartial: s.allowPartial, Progress: out.terminal != nil}, out)); err != nil {
		return err
	}
	if s.timing {
		tell(s.stderr, "%s in %s", counted(out.count, "row"), milliseconds(api.Millis(out.took)))
	} else if s.attended {
		tell(s.stderr, "%s", counted(out.count, "row"))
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

func (s *sqlShell) watch(ctx context.Context, cql string) error {
	client, err := s.dir.client()
	if err != nil {
		return err
	}
	out := &shellWatch{resultPrinter{&rowPrinter{stdout: s.stdout, stderr: s.stderr, format: s.format}}}
	err = out.end(ctx, client.Watch(ctx, api.WatchRequest{SQL: cql, FromStart: s.fromStart, AllowPartial: s.allowPartial}, out))
	if err == nil {
		tell(s.stderr, "\n%s", counted(out.count, "row"))
	}
	return err
}

// shellWatch says how to get the prompt back.
type shellWatch struct{ resultPrinter }

func (w shellWatch) Head(head api.Head) error {
	tell(w.stderr, "Watching, until Ctrl-C.")
	return w.resultPrinter.Head(head)
}

// listTables also notes the names, for completion.
func (s *sqlShell) listTables(ctx context.Context) ([]api.Table, error) {
	tables, err := s.service.Tables(ctx)
	if s.listed = time.Now(); err != nil {
		return nil, err
	}
	s.tables = make([]shell.Table, len(tables))
	for i, t := range tables {
		s.tables[i].Name = t.Name
		for _, c := range t.Columns {
			s.tables[i].Columns = append(s.tables[i].Columns, c.Name)
		}
	}
	return tables, nil
}
