package tables

import (
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Baselines keeps a [catalog.Baseline] for each table, by its folded name.
type Baselines interface {
	// Columns returns nil if there is none.
	Columns(table string) ([]string, error)
	SaveColumns(table string, names []string) error
	RemoveColumns(table string) error
}

type noBaselines struct{}

func (noBaselines) Columns(string) ([]string, error)   { return nil, nil }
func (noBaselines) SaveColumns(string, []string) error { return nil }
func (noBaselines) RemoveColumns(string) error         { return nil }

// labelling works out a table's policy: the one in its config, with its strictest
// label on each column that appeared after the owner chose which to label.
type labelling struct {
	table     string
	baselines Baselines
	log       *slog.Logger

	declared catalog.Policy
	// named are the columns that the config has a section for.
	named []string
	// baseline is nil until it is saved. If unreadable is set it cannot be, and every column counts as later.
	baseline   catalog.Baseline
	unreadable error

	// columns are those that later and policy were worked out for.
	columns []catalog.Column
	later   []string
	// policy is replaced only by one that differs, so a scan knows of a change by the pointer.
	policy *catalog.Policy
}

// newLabelling reads a table's baseline, or removes it if the table needs none.
func newLabelling(spec tablespec.Table, owner privacy.Member, baselines Baselines, log *slog.Logger) labelling {
	l := labelling{table: spec.Name, baselines: baselines, log: log, declared: spec.Policy(owner)}
	for _, c := range spec.Labels {
		l.named = append(l.named, sqltree.Fold(c.Column))
	}
	for _, c := range spec.Types {
		l.named = append(l.named, c.Column)
	}
	if l.restrictsColumns() {
		l.baseline, l.unreadable = baselines.Columns(sqltree.Fold(l.table))
	} else if err := baselines.RemoveColumns(sqltree.Fold(l.table)); err != nil {
		log.Warn("cannot forget a table's columns", "table", l.table, "cause", fault.From(err).Cause)
	}
	return l
}

// restrictsColumns reports whether some column has a stricter label than its table.
func (l *labelling) restrictsColumns() bool { return !l.declared.Label.Covers(l.declared.Ceiling()) }

// required returns the labelled columns that every file must have: those
// that are stricter than the table, and were there from the first.
func (l *labelling) required(labelled []labels.Column) []labels.Column {
	return slices.DeleteFunc(slices.Clone(labelled), func(c labels.Column) bool {
		isLater := l.baseline != nil && !l.baseline.Has(catalog.Column{Name: c.Column})
		return isLater || l.declared.Label.Covers(l.declared.Of(c.Column))
	})
}

func (l *labelling) needsBaseline() bool {
	return l.restrictsColumns() && l.baseline == nil && l.unreadable == nil
}

// saveBaseline takes the columns as those that the owner chose among. It holds
// only once it is on disk, or a restart would take a later column for an old one.
func (l *labelling) saveBaseline(columns []catalog.Column) {
	baseline := catalog.BaselineOf(columns)
	if err := l.baselines.SaveColumns(sqltree.Fold(l.table), baseline); err != nil {
		l.log.Warn("cannot note a table's columns, so all take its strictest label", "table", l.table, "cause", fault.From(err).Cause)
		return
	}
	l.baseline = baseline
}

// apply works out the policy of a table with the columns.
func (l *labelling) apply(columns []catalog.Column) {
	l.columns, l.later = columns, nil
	if l.restrictsColumns() {
		l.later = l.baseline.Later(columns, l.named)
	}
	if policy := new(l.declared.WithStrictest(l.later)); !reflect.DeepEqual(policy, l.policy) {
		l.policy = policy
	}
}

// problem tells the owner of the columns that have taken the strictest label, or is "".
func (l *labelling) problem() string {
	switch {
	case l.unreadable != nil:
		return fmt.Sprintf("table %s: every column that the config does not name takes its strictest label, as %s; restore that file, or remove it to accept the present columns, and reload",
			l.table, fault.From(l.unreadable).Cause)
	case len(l.later) > 0:
		return fmt.Sprintf("table %s: what is new since its columns were labelled takes its strictest label (%v) until it has a level under [tables.%[1]s.columns]: %[3]s",
			l.table, l.declared.Ceiling(), listNames(l.later))
	}
	return ""
}
