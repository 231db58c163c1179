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

// Piece is rows in a file: Parquet, or for a fragment run AsText, a line of JSON each.
type Piece struct {
	Columns []catalog.Column
	Rows    int64
	Data    *spool.File
}

// Input is a table that a fragment may read.
type Input struct {
	name    string
	columns []catalog.Column
	rows    string
}

// Input returns the piece as an input. Its types must be sound.
func (p *Piece) Input(name string) Input {
	var list []string
	for i, c := range p.Columns {
		list = append(list, fmt.Sprintf("CAST(c%d AS %s) AS %s", i, c.Type, sqltree.Ident(c.Name)))
	}
	return Input{name, p.Columns, fmt.Sprintf("SELECT %s FROM read_parquet('%s')", strings.Join(list, ", "), p.Data.Path())}
}

// Fragment is SQL from a planner, which is not trusted, and all that it may read.
type Fragment struct {
	SQL    string
	Inputs []Input
	Clock  Clock
	// AsText asks for each value as DuckDB prints it. See ReadText.
	AsText bool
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
		err = b.inspect(ctx, text, false)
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

// inexact matches the types that Parquet would round or cannot hold. As text they lose nothing.
var inexact = regexp.MustCompile(`HUGEINT|INTERVAL|TIME WITH TIME ZONE|STRUCT(\(\)|[^(]|$)`)

// Run checks a fragment and runs it. The caller must close the piece's Data. An
// error's text may quote the inputs' values.
func (e *Engine) Run(ctx context.Context, f Fragment) (*Piece, error) {
	c, err := e.check(ctx, f)
	if err != nil {
		return nil, err
	}
	var names, values []string
	for i, col := range c.columns {
		name := fmt.Sprintf("c%d", i)
		if names, values = append(names, name), append(values, name); f.AsText || inexact.MatchString(col.Type) {
			values[i] = fmt.Sprintf("CAST(%s AS VARCHAR)", name)
		}
		if !f.AsText {
			values[i] += " AS " + name
		}
	}
	list, format := strings.Join(values, ", "), "parquet, COMPRESSION zstd, WRITE_BLOOM_FILTER false"
	if f.AsText {
		list, format = "["+list+"] AS row", "json"
	}
	query := fmt.Sprintf("SELECT %s FROM (%s) AS fragment(%s)", list, f.over(func(in Input) string { return in.rows }), strings.Join(names, ", "))

	var s *session
	select {
	case s = <-e.sessions:
		defer func() { e.sessions <- s }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.Conn == nil {
		if s.Conn, err = e.worker.Conn(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.set(ctx, f.Clock, c.readsTime); err != nil {
		return nil, err
	}
	piece := &Piece{Columns: c.columns}
	if piece.Data, err = e.Spool.New(); err != nil {
		return nil, err
	}
	if piece.Rows, err = s.copy(ctx, query, format, piece.Data); err != nil {
		piece.Data.Close()
		return nil, explain(err)
	}
	return piece, nil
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
		return 0, err
	}
	return result.RowsAffected()
}

// explain drops the part of DuckDB's message that points into the fragment's
// text, which the user never wrote.
func explain(err error) error {
	if _, ok := errors.AsType[*fault.Error](err); ok || errors.Is(err, context.Canceled) {
		return err
	}
	message, _, _ := strings.Cut(err.Error(), "\n\n")
	if strings.HasPrefix(message, "Out of Memory Error") {
		return fault.New(fault.Failed, "the query needs more memory than memory_limit allows").
			Fix("Raise memory_limit in that node's edged.toml, or ask for less at once.")
	}
	return fault.New(fault.Failed, "%s", message)
}
