package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Fragment is SQL from a planner, which is not trusted, and all that it may read.
type Fragment struct {
	SQL      string
	Inputs   []Input
	Clock    Clock
	Encoding Encoding
	// Alone says that it is to have all the memory, and few threads.
	Alone bool
	// Long says that many rows are expected. One thread then writes them as they come, where
	// several would hold whole row groups to keep them in order.
	Long bool
}

// binding is what the binder found of a fragment.
type binding struct {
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

// query returns the fragment as the worker runs it.
func (f Fragment) query() string { return f.over(func(in Input) string { return in.rows }) }

// stubQuery returns the fragment as the binder checks it, over a row of NULLs for each input.
func (f Fragment) stubQuery() string {
	return f.over(func(in Input) string {
		var list []string
		for _, c := range in.columns {
			list = append(list, fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type, sqltree.Ident(c.Name)))
		}
		return "SELECT " + strings.Join(list, ", ")
	})
}

// checkTables returns an error unless every table that the fragment's tree names is an input or a CTE.
func (f Fragment) checkTables(query *sqltree.Node) (err error) {
	sqltree.MapTables(query, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		path := ref.Texts("qualified_name", "path")
		if cte == nil && !slices.ContainsFunc(f.Inputs, func(in Input) bool { return slices.Equal(path, []string{in.name}) }) {
			err = fmt.Errorf("it reads %s, which is none of its inputs", strings.Join(path, "."))
		}
		return ref
	})
	return err
}

// check proves that a fragment reads only its inputs: by its syntax, and again by its plan.
func (b *Binder) check(ctx context.Context, f Fragment) (binding, error) {
	text := f.stubQuery()
	sum := sha256.Sum256([]byte(text))
	if bound, ok := b.fragments.Get(sum); ok {
		return bound, nil
	}
	query, err := b.parse(ctx, f.SQL, fragmentSize, sqltree.Guard)
	err = cmp.Or(f.checkTables(query), err)
	if err == nil {
		err = b.inspect(ctx, text, query, false)
	}
	if err != nil {
		return binding{}, fmt.Errorf("a fragment was rejected: %w", err)
	}
	columns, err := describe(ctx, b.db, text)
	if err != nil {
		return binding{}, err
	}
	bound := binding{columns: columns, readsTime: b.readsTime(query)}
	b.fragments.Add(sum, bound)
	return bound, nil
}

// Checked is a fragment that is safe to run.
type Checked struct {
	fragment Fragment
	binding
}

// Check returns a fragment in the form that can be run, or why it may not be.
func (e *Engine) Check(ctx context.Context, f Fragment) (Checked, error) {
	if int(f.Encoding) >= len(copyOptions) {
		return Checked{}, fmt.Errorf("a fragment was rejected: there is no encoding %d", f.Encoding)
	}
	bound, err := e.check(ctx, f)
	return Checked{f, bound}, err
}

// Columns returns those of the fragment's output.
func (c Checked) Columns() []catalog.Column { return c.columns }
