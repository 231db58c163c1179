package tables

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Baselines keeps a [catalog.Baseline] for each table, by its folded name.
type Baselines interface {
	// Columns returns nil if there is none.
	Columns(table string) ([]string, error)
	SaveColumns(table string, names []string) error
	RemoveColumns(table string) error
}

type unkept struct{}

func (unkept) Columns(string) ([]string, error)   { return nil, nil }
func (unkept) SaveColumns(string, []string) error { return nil }
func (unkept) RemoveColumns(string) error         { return nil }

// labelling is a table's policy: the one in its config, with its strictest label on
// each column that appeared after the owner chose which to label.
type labelling struct {
	declared catalog.Policy
	// named are the columns that the config has a section for.
	named []string
	// baseline is nil until it is stored. If unusable is set it cannot be, and every column counts as later.
	baseline catalog.Baseline
	unusable error

	// later and policy are those of the columns in labelled.
	labelled []catalog.Column
	later    []string
	policy   *catalog.Policy
}

// restricts reports whether some column has a stricter label than its table.
func restricts(p catalog.Policy) bool { return !p.Label.Covers(p.Ceiling()) }

// declare gives a table the policy in its config. Set.mu must be held.
func (ts *Set) declare(t *table, spec tablespec.Table, declared catalog.Policy) {
	l := labelling{declared: declared, named: labelledNames(spec), policy: t.policy}
	for _, typed := range spec.Types {
		l.named = append(l.named, typed.Column)
	}
	if name := sqltree.Fold(spec.Name); restricts(declared) {
		l.baseline, l.unusable = ts.baselines.Columns(name)
	} else if err := ts.baselines.RemoveColumns(name); err != nil {
		ts.log.Warn("cannot forget a table's columns", "table", spec.Name, "cause", fault.From(err).Cause)
	}
	// Only a column that was there from the first is expected in every file.
	spec.Labels = slices.DeleteFunc(slices.Clone(spec.Labels), func(c labels.Column) bool {
		return declared.Label.Covers(declared.Of(c.Column)) || l.baseline != nil && !l.baseline.Has(catalog.Column{Name: c.Column})
	})
	t.spec, t.labelling = spec, l
	t.relabel()
}

// label brings a table's policy up to date with its columns. Set.mu must be held.
func (ts *Set) label(t *table) {
	awaited := restricts(t.declared) && t.baseline == nil && t.unusable == nil
	if awaited && t.current != nil && sameReading(t.spec, t.tried) {
		baseline := catalog.BaselineOf(t.columns)
		// Unless it is stored, a restart would take a later column for an old one.
		if err := ts.baselines.SaveColumns(sqltree.Fold(t.spec.Name), baseline); err != nil {
			ts.log.Warn("cannot note a table's columns, so all take its strictest label", "table", t.spec.Name, "cause", fault.From(err).Cause)
		} else {
			t.baseline = baseline
		}
	} else if slices.Equal(t.labelled, t.columns) {
		return
	}
	t.relabel()
}

func (t *table) relabel() {
	t.labelled, t.later = t.columns, nil
	if restricts(t.declared) {
		t.later = t.baseline.Later(t.columns, t.named)
	}
	// The policy is replaced only by one that differs, by which a scan knows of a change.
	if policy := new(t.declared.WithStrictest(t.later)); !reflect.DeepEqual(policy, t.policy) {
		t.policy = policy
	}
}

// labelProblems tells the owner of the columns that are held back.
func (t *table) labelProblems() []string {
	switch {
	case t.unusable != nil:
		return []string{fmt.Sprintf("table %s: every column that the config does not name takes its strictest label, as %s; restore that file, or remove it to accept the present columns, and reload",
			t.spec.Name, fault.From(t.unusable).Cause)}
	case len(t.later) > 0:
		var columns []catalog.Column
		for _, name := range t.later {
			columns = append(columns, catalog.Column{Name: name})
		}
		return []string{fmt.Sprintf("table %s: what is new since its columns were labelled takes its strictest label (%v) until it has a level under [tables.%[1]s.columns]: %[3]s",
			t.spec.Name, t.declared.Ceiling(), listed(columns))}
	}
	return nil
}
