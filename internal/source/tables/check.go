package tables

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
)

// CheckTypes refuses the column types that [Set.Prepare] would, with no engine
// open. A build without DuckDB cannot tell, and refuses none.
func CheckTypes(ctx context.Context, specs []tablespec.Table, origin tablespec.Origin) error {
	if !engine.Available || !slices.ContainsFunc(specs, func(s tablespec.Table) bool { return len(s.Types) > 0 }) {
		return nil
	}
	return engine.WithBinder(func(b *engine.Binder) error {
		_, err := withCanonicalTypes(ctx, b, specs, origin)
		return err
	})
}

// withCanonicalTypes returns copies of the specs whose types are spelled as DuckDB spells them, and so are safe in SQL.
func withCanonicalTypes(ctx context.Context, b *engine.Binder, specs []tablespec.Table, origin tablespec.Origin) ([]tablespec.Table, error) {
	specs = slices.Clone(specs)
	for i := range specs {
		types := slices.Clone(specs[i].Types)
		for j, t := range types {
			canonical, err := b.Type(ctx, t.Type)
			if err != nil {
				return nil, origin.Errorf(t.Line, "%v", err).Fix("Use a type such as VARCHAR, BIGINT, DOUBLE, DECIMAL(12,2), DATE or TIMESTAMP.")
			}
			types[j].Type = canonical
		}
		specs[i].Types = types
	}
	return specs, nil
}

// requirement is a label or a release rule, as something that a table's columns must suit.
type requirement struct {
	line int
	// what names it. It is part of the keys that CheckColumns returns, which are stored, so its wording must not change.
	what string
	// problem says why the columns do not suit it, or is "".
	problem func([]catalog.Column) string
}

func requirementsOf(spec tablespec.Table) (all []requirement) {
	for _, c := range spec.Labels {
		all = append(all, requirement{c.Line, fmt.Sprintf("a label on %q", c.Column), func(columns []catalog.Column) string {
			if catalog.Find(columns, c.Column) < 0 {
				return "its files have no such column"
			}
			return ""
		}})
	}
	for _, r := range spec.Releases {
		all = append(all, requirement{r.Line, "a rule that releases " + r.String(), func(columns []catalog.Column) string { return ruleProblem(r.Rule, columns) }})
	}
	return all
}

// ruleProblem says why a rule's cells cannot be made from the columns, or is "".
func ruleProblem(r release.Rule, columns []catalog.Column) string {
	for _, name := range r.Columns() {
		if catalog.Find(columns, name) < 0 {
			return fmt.Sprintf("its files have no column %q", name)
		}
	}
	for _, m := range r.Measures() {
		i := catalog.Find(columns, m.Column)
		if i < 0 || columns[i].Type == catalog.Untyped {
			continue
		}
		if _, ok := m.Type(columns[i].Type); !ok {
			return fmt.Sprintf("its column %q is %s, which cannot be added up", m.Column, columns[i].Type)
		}
	}
	return ""
}

// CheckColumns refuses a label or a release rule that does not suit its table's
// files. It returns a key for each that does.
//
// One whose key is among the earlier ones is not refused: it is the files that have
// changed since, and that must not keep a node from starting or reloading.
func (s *Set) CheckColumns(ctx context.Context, specs []tablespec.Table, origin tablespec.Origin, earlier []string) (passed []string, err error) {
	for _, spec := range specs {
		read := sync.OnceValue(func() []catalog.Column { return s.columnsOf(ctx, spec) })
		for _, r := range requirementsOf(spec) {
			key := fmt.Sprintf("%q %q", spec.Path, r.what)
			if slices.Contains(earlier, key) {
				passed = append(passed, key)
				continue
			}
			columns := read()
			// Files that cannot be read make the shard unavailable, which says why.
			if columns == nil {
				continue
			}
			if why := r.problem(columns); why != "" {
				return nil, origin.Errorf(r.line, "table %s cannot have %s: %s", spec.Name, r.what, why).Fix("Its columns are %s.", listColumns(columns))
			}
			passed = append(passed, key)
		}
	}
	return passed, context.Cause(ctx)
}

// columnsOf returns the columns that a table would be loaded with, or nil.
func (s *Set) columnsOf(ctx context.Context, spec tablespec.Table) []catalog.Column {
	files, problem := list(spec)
	if problem != nil {
		return nil
	}
	spec.Labels = nil
	l := &loader{store: s.store, spool: s.spool, spec: spec, histories: histories{}}
	if v := l.load(ctx, files).version; v != nil {
		defer v.release()
		return v.columns
	}
	if spec.Types == nil {
		return nil
	}
	// A declared type fails the load if its column is missing.
	spec.Types = nil
	columns := s.columnsOf(ctx, spec)
	for i := range columns {
		columns[i].Type = catalog.Untyped
	}
	return columns
}

// checkLabelled checks that a file has each labelled column, once. A label goes by a
// column's name, so a file in which the name is missing may have the same values under
// another, which would take only the table's label.
func checkLabelled(labelled []labels.Column, path string, holds func(name string) (has, twice bool)) error {
	for _, c := range labelled {
		switch has, twice := holds(c.Column); {
		case !has:
			return &unavailable{public: fmt.Sprintf("one of its files lacks the labelled column %q", c.Column),
				detail: fmt.Errorf("%s; if the column has a new name, give it the old one again, or move its label on line %d", path, c.Line)}
		case twice:
			return &unavailable{public: fmt.Sprintf("one of its files has the labelled column %q twice", c.Column), detail: fmt.Errorf("%s; rename one of the two", path)}
		}
	}
	return nil
}

// among is the holds of [checkLabelled] for columns whose names differ.
func among(columns []catalog.Column) func(string) (has, twice bool) {
	return func(name string) (bool, bool) { return catalog.Find(columns, name) >= 0, false }
}

func listColumns(columns []catalog.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return listNames(names)
}

// listNames returns the first of some names, for a message.
func listNames(names []string) string {
	const shown = 30
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + ", and more"
	}
	return strings.Join(names, ", ")
}
