package tables

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
)

// vet checks that a file has each labelled column, once. A label goes by a column's
// name, so a file in which the name is missing may have the same values under
// another, which would take only the table's label.
func vet(spec tablespec.Table, f file, holds func(name string) (has, twice bool)) error {
	for _, c := range spec.Labels {
		if has, twice := holds(c.Column); !has {
			return &unavailable{public: fmt.Sprintf("one of its files lacks the labelled column %q", c.Column),
				detail: fmt.Errorf("%s; if the column has a new name, give it the old one again, or move its label on line %d", f.path, c.Line)}
		} else if twice {
			return &unavailable{public: fmt.Sprintf("one of its files has the labelled column %q twice", c.Column), detail: fmt.Errorf("%s; rename one of the two", f.path)}
		}
	}
	return nil
}

// CheckColumns refuses a label or a release rule that does not suit its table's
// files. It returns a note of each that does.
//
// What has a note from an earlier call is not refused: it is the files that have
// changed since, and that must not keep a node from starting or reloading.
func (ts *Set) CheckColumns(ctx context.Context, specs []tablespec.Table, origin tablespec.Origin, earlier []string) (notes []string, err error) {
	for _, spec := range specs {
		var columns []catalog.Column
		read := false
		check := func(line int, what string, flaw func() string) error {
			note := fmt.Sprintf("%q %q", spec.Path, what)
			if slices.Contains(earlier, note) {
				notes = append(notes, note)
				return nil
			}
			if !read {
				columns, read = ts.declaredColumns(ctx, spec), true
			}
			// Files that cannot be read make the shard unavailable, which says why.
			if columns == nil {
				return nil
			}
			if why := flaw(); why != "" {
				return origin.Errorf(line, "table %s cannot have %s: %s", spec.Name, what, why).Fix("Its columns are %s.", listed(columns))
			}
			notes = append(notes, note)
			return nil
		}
		for _, c := range spec.Labels {
			if err := check(c.Line, fmt.Sprintf("a label on %q", c.Column), func() string {
				if catalog.Find(columns, c.Column) < 0 {
					return "its files have no such column"
				}
				return ""
			}); err != nil {
				return nil, err
			}
		}
		for _, r := range spec.Releases {
			if err := check(r.Line, "a rule that releases "+r.String(), func() string { return flaw(r.Rule, columns) }); err != nil {
				return nil, err
			}
		}
	}
	return notes, context.Cause(ctx)
}

// declaredColumns returns the columns that a table would be loaded with, or nil.
func (ts *Set) declaredColumns(ctx context.Context, spec tablespec.Table) []catalog.Column {
	files, problem := list(spec)
	if problem != nil {
		return nil
	}
	spec.Labels = nil
	_, v, problem := (&loader{Set: ts, spec: spec, trails: trails{}}).load(ctx, files)
	if problem == nil {
		defer v.release()
		return v.columns
	}
	if spec.Types == nil {
		return nil
	}
	// A declared type fails the load if its column is missing.
	spec.Types = nil
	columns := ts.declaredColumns(ctx, spec)
	for i := range columns {
		columns[i].Type = catalog.Untyped
	}
	return columns
}

func listed(columns []catalog.Column) string {
	const shown = 30
	var names []string
	for _, c := range columns[:min(len(columns), shown)] {
		names = append(names, c.Name)
	}
	if len(columns) > shown {
		names = append(names, "and more")
	}
	return strings.Join(names, ", ")
}
