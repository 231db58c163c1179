package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/spool"
	"github.com/edged/edged/internal/sqltree"
)

// Input is a table that a fragment may read.
type Input struct {
	name    string
	columns []catalog.Column
	rows    string
}

// Fragment is SQL from a planner, which is not trusted, and all that it may read.
type Fragment struct {
	SQL      string
	Inputs   []Input
	Clock    Clock
	Encoding Encoding
	// Alone says that it must not share the memory with other statements.
	Alone bool
}

// checked is what the binder found of a fragment.
type checked struct {
	columns   []catalog.Column
	readsTime bool
}

// over returns the fragment as a query whose inputs are given by rows.
func (f Fragment) over(rows func(Input) string) string {
	var ctes []string
	for _, in := range f.Inputs {
		ctes = append(ctes, fmt.Sprintf("%s AS NOT MATERIALIZED (%s)", sqltree.Ident(in.name), rows(in)))
	}
	query := "SELECT * FROM (" + f.SQL + "\n)"
	if len(ctes) == 0 {
		return query
	}
	return "WITH " + strings.Join(ctes, ", ") + " " + query
}

// check proves that a fragment reads only its inputs: by its syntax, in which
// every table must be an input or a CTE, and again by its plan.
func (b *Binder) check(ctx context.Context, f Fragment) (checked, error) {
	text := f.over(func(in Input) string {
		list := []string{}
		for _, c := range in.columns {
			list = append(list, fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type, sqltree.Ident(c.Name)))
		}
		return "SELECT " + strings.Join(list, ", ")
	})
	sum := sha256.Sum256([]byte(text))
	if c, ok := b.checked.Get(sum); ok {
		return c, nil
	}
	query, err := b.parse(ctx, f.SQL, fragmentSize)
	sqltree.MapTables(query, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		path := ref.Texts("qualified_name", "path")
		if cte == nil && !slices.ContainsFunc(f.Inputs, func(in Input) bool { return slices.Equal(path, []string{in.name}) }) {
			err = fmt.Errorf("it reads %s, which is none of its inputs", strings.Join(path, "."))
		}
		return ref
	})
	if err == nil {
		err = b.inspect(ctx, text, query, false)
	}
	if err != nil {
		return checked{}, fmt.Errorf("a fragment was rejected: %w", err)
	}
	c := checked{readsTime: b.readsTime(query)}
	if c.columns, err = describe(ctx, b.db, text); err == nil {
		b.checked.Add(sum, c)
	}
	return c, err
}

// Checked is a fragment that is safe to run.
type Checked struct {
	fragment Fragment
	checked
}

// Check returns a fragment in the form that can be run, or why it may not be.
func (e *Engine) Check(ctx context.Context, f Fragment) (Checked, error) {
	if int(f.Encoding) >= len(copyOptions) {
		return Checked{}, fmt.Errorf("a fragment was rejected: there is no encoding %d", f.Encoding)
	}
	c, err := e.check(ctx, f)
	return Checked{f, c}, err
}

// Columns returns those of the fragment's output.
func (c Checked) Columns() []catalog.Column { return c.columns }

// Run writes a fragment's output as it is made, and returns its rows. An error's
// text may quote the inputs' values. It is ErrCrowded only if some of the output is written.
func (e *Engine) Run(ctx context.Context, c Checked, into io.Writer) (rows int64, err error) {
	out := &touched{Writer: into}
	work := func() (err error) {
		rows, err = e.run(ctx, c, out)
		return err
	}
	if !c.fragment.Alone {
		if err = e.budget.beside(ctx, work); !errors.Is(err, ErrCrowded) || out.written {
			return rows, err
		}
	}
	err = e.budget.alone(ctx, work)
	return rows, err
}

// touched is a writer that knows whether it has been used.
type touched struct {
	io.Writer
	written bool
}

func (t *touched) Write(p []byte) (int, error) {
	t.written = true
	return t.Writer.Write(p)
}

func (e *Engine) run(ctx context.Context, c Checked, into io.Writer) (rows int64, err error) {
	e.swap.adjust(ctx)
	s, err := e.sessions.take(ctx)
	if err != nil {
		return 0, err
	}
	defer e.sessions.give(s)
	f := c.fragment
	if err := s.set(ctx, f.Clock, c.readsTime); err != nil {
		return 0, err
	}
	err = f.Encoding.through(into, func(w io.Writer) (err error) {
		rows, err = s.copy(ctx, f.Encoding.encoded(f.over(func(in Input) string { return in.rows }), c.columns), copyOptions[f.Encoding], w)
		return err
	})
	return rows, err
}

// copy writes a query's rows through a pipe. The driver would hold them all in
// memory, and a file could not start in memory and move to disk.
func (s *session) copy(ctx context.Context, query, format string, into io.Writer) (rows int64, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		if _, err := io.Copy(into, r); err != nil {
			cancel(err)
			_, _ = io.Copy(io.Discard, r) // DuckDB cannot stop while its write is blocked
		}
	}()
	result, err := s.ExecContext(ctx, fmt.Sprintf("COPY (%s) TO '%s' (FORMAT %s, USE_TMP_FILE false)", query, spool.PathOf(w), format))
	w.Close()
	<-drained
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}

// ours matches what DuckDB's message has that the user never wrote and cannot do:
// the fragment's text, the marks in our names, and advice to change a setting.
var ours = regexp.MustCompile(`(?s)\n\n.*|\b#+\d+\b|,? or SET \w+=.*`)

const outOfMemory = "Out of Memory Error"

func explain(err error) error {
	if full := diskFailure(err.Error()); full != nil {
		return full
	}
	if strings.HasPrefix(err.Error(), outOfMemory) {
		return ErrMemory
	}
	return fault.New(fault.Failed, "%s", strings.TrimSuffix(ours.ReplaceAllString(err.Error(), ""), "."))
}
