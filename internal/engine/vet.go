package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/sqltree"
)

// A label goes by a column's name. So a file in which the name is missing may
// have the same values under another, which would take only the table's label.

// columnsIn returns those that files have, whatever types are declared for them.
func (ts *Tables) columnsIn(ctx context.Context, spec config.Table, files []file) ([]catalog.Column, *unavailable) {
	spec.Types = nil
	from, kind, problem := reader(spec, files)
	if problem != nil {
		return nil, problem
	}
	columns, err := describe(ctx, ts.db, "FROM "+from)
	if err != nil {
		return nil, unreadable(kind, err)
	}
	return columns, nil
}

// vet checks that each file has each labelled column, once. One file's columns are those of all.
func (ts *Tables) vet(ctx context.Context, spec config.Table, files, vetted []file, all []catalog.Column) *unavailable {
	if len(spec.Labels) == 0 {
		return nil
	}
	for _, f := range files {
		if i, found := slices.BinarySearchFunc(vetted, f.path, byPath); found && vetted[i] == f {
			continue
		}
		columns := all
		if len(files) > 1 {
			var problem *unavailable
			if columns, problem = ts.columnsIn(ctx, spec, []file{f}); problem != nil {
				return problem
			}
		}
		for _, c := range spec.Labels {
			if catalog.Find(columns, c.Column) < 0 {
				return &unavailable{fmt.Sprintf("one of its files lacks the labelled column %q", c.Column),
					fmt.Errorf("%s; if the column has a new name, give it the old one again, or move its label on line %d", f.path, c.Line)}
			}
			// The reader would call a second column of that name this.
			if catalog.Find(columns, c.Column+"_1") >= 0 && formatOf(f.path) == csv && ts.repeats(ctx, spec, f, c.Column) {
				return &unavailable{fmt.Sprintf("one of its files has the labelled column %q twice", c.Column), fmt.Errorf("%s; rename one of the two", f.path)}
			}
		}
	}
	return nil
}

// repeats reports whether a CSV file's header may have a name twice.
func (ts *Tables) repeats(ctx context.Context, spec config.Table, f file, name string) bool {
	spec.Types, spec.Header = nil, new(false)
	from, _, _ := reader(spec, []file{f}) // it has been read with these settings
	var count int
	err := ts.db.QueryRowContext(ctx, fmt.Sprintf("SELECT len(list_filter([*COLUMNS(*)], lambda name: lower(trim(name)) = lower(%s))) FROM (SELECT CAST(COLUMNS(*) AS VARCHAR) FROM %s LIMIT 1)",
		sqltree.Literal(name), from)).Scan(&count)
	return err != nil || count > 1
}

// CheckColumns refuses a label or a release rule that does not suit its table's
// files. It returns a note of each that does.
//
// What has a note from an earlier call is not refused: it is the files that have
// changed since, and that must not keep a node from starting or reloading.
func (ts *Tables) CheckColumns(ctx context.Context, cfg *config.Config, earlier []string) (notes []string, err error) {
	for _, spec := range cfg.Tables {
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
				return cfg.Errorf(line, "table %s cannot have %s: %s", spec.Name, what, why).Fix("Its columns are %s.", listed(columns))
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
func (ts *Tables) declaredColumns(ctx context.Context, spec config.Table) []catalog.Column {
	files, problem := list(spec.Path)
	if problem != nil {
		return nil
	}
	spec.Labels = nil
	if v, problem := ts.load(ctx, spec, files, nil); problem == nil {
		defer v.release()
		return v.columns
	}
	// A declared type fails the load if its column is missing.
	columns, _ := ts.columnsIn(ctx, spec, files)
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
