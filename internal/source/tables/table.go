package tables

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// table is one shard.
type table struct {
	// loading holds a token while the files are listed or read. That guards the next two fields.
	loading   chan struct{}
	histories histories
	// listed is when the listing began that led to the last load.
	listed time.Time

	// Set.mu guards the rest.
	spec    tablespec.Table
	labels  labelling
	removed bool
	last    outcome
	// cacheAt is when to copy the version into the engine, or zero if that is decided.
	cacheAt time.Time
	// While it is unavailable, the shard keeps the columns and the count that it last had.
	columns []catalog.Column
	rows    uint64
}

// outcome is what came of loading some files with some settings: a version, or a problem.
type outcome struct {
	spec    tablespec.Table
	files   []file
	version *version
	problem *unavailable
}

func newTable() *table {
	return &table{loading: make(chan struct{}, 1), histories: histories{}, last: outcome{problem: &unavailable{public: catalog.Loading}}}
}

// configure gives the table new settings. Their labels hold at once, and the rest at the next load.
func (t *table) configure(spec tablespec.Table, labels labelling) {
	spec.Labels = labels.required(spec.Labels)
	labels.policy = t.labels.policy
	t.spec, t.labels = spec, labels
	t.labels.apply(t.columns)
}

// remove drops the rows, and closes the table to the scans that still have them.
func (t *table) remove() {
	t.last.version.release()
	t.last.version, t.removed = nil, true
	t.labels.policy = &catalog.Policy{Label: catalog.Closed}
}

// isLoaded reports whether the table has rows, and has them by its present settings.
func (t *table) isLoaded() bool { return t.last.version != nil && sameReading(t.spec, t.last.spec) }

// replace records a load, and returns the version that the caller is to release.
func (t *table) replace(next outcome) (unused *version) {
	unused = t.last.version
	if t.removed {
		unused, next.version = next.version, nil
	}
	t.last = next
	if v := next.version; v != nil {
		t.columns, t.rows = v.columns, v.rows
	}
	t.cacheAt = time.Now()
	if unused != nil {
		t.cacheAt = t.cacheAt.Add(cacheAfter)
	}
	return unused
}

// updatePolicy brings the labels up to date with the columns.
func (t *table) updatePolicy() {
	switch {
	case t.removed: // it stays closed
	case t.labels.needsBaseline() && t.isLoaded():
		t.labels.saveBaseline(t.columns)
		t.labels.apply(t.columns)
	case !slices.Equal(t.labels.columns, t.columns):
		t.labels.apply(t.columns)
	}
}

// shard returns what the node offers of the table. That leaves out the release rules that its files do not suit.
func (t *table) shard() catalog.Shard {
	t.updatePolicy()
	s := catalog.Shard{Table: t.spec.Name, Replica: t.spec.Replica, Policy: *t.labels.policy, Columns: t.columns, Rows: t.rows}
	if t.columns != nil {
		s.Releases = slices.DeleteFunc(slices.Clone(s.Releases), func(r catalog.Release) bool { return ruleProblem(r.Rule, t.columns) != "" })
	}
	if t.last.problem != nil {
		s.Problem = t.last.problem.public
	}
	return s
}

// problems returns the table's part of [Set.Problems].
func (t *table) problems() (problems []string) {
	if t.last.problem != nil {
		return []string{fmt.Sprintf("table %s is unavailable: %v", t.spec.Name, t.last.problem)}
	}
	t.updatePolicy()
	if problem := t.labels.problem(); problem != "" {
		problems = append(problems, problem)
	}
	for _, note := range t.last.version.notes {
		problems = append(problems, fmt.Sprintf("table %s: %s", t.spec.Name, note))
	}
	for _, r := range t.spec.Releases {
		if why := ruleProblem(r.Rule, t.columns); why != "" {
			problems = append(problems, fmt.Sprintf("table %s cannot release %v: %s", t.spec.Name, r.Rule, why))
		}
	}
	return problems
}

// sameReading reports whether two specs read the same rows from the same files, and need the same columns of them.
func sameReading(a, b tablespec.Table) bool {
	plain := func(s tablespec.Table) tablespec.Table {
		s.Line, s.Replica, s.Declared = 0, "", labels.Declared{}
		s.Types = slices.Clone(s.Types)
		for i := range s.Types {
			s.Types[i].Line = 0
		}
		return s
	}
	return reflect.DeepEqual(plain(a), plain(b)) &&
		slices.EqualFunc(a.Labels, b.Labels, func(x, y labels.Column) bool { return sqltree.Fold(x.Column) == sqltree.Fold(y.Column) })
}
