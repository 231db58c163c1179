// Package release holds release rules, the only way in which data comes down to
// a lower label.
//
// An owner groups its rows by all of a rule's columns, and drops each cell that
// has too few values. A query sees the remaining cells and nothing else, so no
// total that it can ask for includes a dropped one.
//
// Two answers must not differ by a few rows either. So the cells are stored, and a
// [Survey] decides which have changed enough to be released anew. [Statements] has
// the SQL that feeds it. A cell is released anew only if:
//
//   - in each column that it aggregates, no value has changed or at least MinRows have;
//   - its count is the same or has moved by MinRows, or that many rows have come or gone;
//   - no sum or difference with its earlier releases is then a few rows.
//
// Values are compared as multisets, so a row that gives way to one with the same value
// is no change. A rule is a threshold, and not differential privacy.
package release

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Aggregate is a function of one column. With no column it is count(*).
type Aggregate struct {
	Function, Column string
}

// Rows is count(*).
var Rows = Aggregate{Function: "count"}

// Functions are those that a rule may name. Each can be rolled up exactly.
var Functions = []string{"count", "sum", "avg", "min", "max"}

func (a Aggregate) String() string { return a.Function + "(" + cmp.Or(a.Column, "*") + ")" }

var callPattern = regexp.MustCompile(`^\s*(\w+)\s*\(\s*(?:(\*)|"((?:[^"]|"")+)"|([^"(),*\s](?:[^"(),*]*[^"(),*\s])?))\s*\)\s*$`)

// Parse reads an aggregate such as count(*), avg(cost) or max("unit price").
func Parse(text string) (Aggregate, bool) {
	m := callPattern.FindStringSubmatch(text)
	if m == nil {
		return Aggregate{}, false
	}
	a := Aggregate{sqltree.Fold(m[1]), sqltree.Fold(strings.ReplaceAll(m[3], `""`, `"`) + m[4])}
	return a, slices.Contains(Functions, a.Function) && (a.Column != "" || a == Rows)
}

// Rule says which cells an owner releases. Its names are folded.
type Rule struct {
	Aggregates []Aggregate
	By         []string
	MinRows    int
	// Unit, if set, is the column whose distinct values MinRows counts.
	Unit string `msgpack:",omitempty"`
}

// Measures lists what each cell holds beside its key. An average is its sum and its count.
func (r Rule) Measures() (measures []Aggregate) {
	for _, a := range r.Aggregates {
		if a.Function == "avg" {
			measures = append(measures, Aggregate{"sum", a.Column}, Aggregate{"count", a.Column})
		} else {
			measures = append(measures, a)
		}
	}
	slices.SortFunc(measures, func(a, b Aggregate) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(measures)
}

// Columns lists those that the cells are made from.
func (r Rule) Columns() []string {
	columns := slices.Clone(r.By)
	for _, a := range r.Aggregates {
		if a.Column != "" {
			columns = append(columns, a.Column)
		}
	}
	if r.Unit != "" {
		columns = append(columns, r.Unit)
	}
	return sorted(columns)
}

func sorted(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// ID is the same for two rules only if their cells are.
func (r Rule) ID() string {
	return fmt.Sprintf("%q%q%d%q", r.Measures(), sorted(r.By), r.MinRows, r.Unit)
}

// Gives reports whether the cells have the measures, and the columns in their keys.
func (r Rule) Gives(keys []string, measures []Aggregate) bool {
	own := r.Measures()
	return !slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(r.By, sqltree.Fold(key)) }) &&
		!slices.ContainsFunc(measures, func(m Aggregate) bool { return !slices.Contains(own, m) })
}

// String words the rule, as in "count(*), avg(cost) by ward, month".
func (r Rule) String() string {
	var list []string
	for _, a := range r.Aggregates {
		list = append(list, a.String())
	}
	if len(r.By) == 0 {
		return strings.Join(list, ", ") + " of all rows"
	}
	return strings.Join(list, ", ") + " by " + strings.Join(r.By, ", ")
}

// SameGroups reports whether two rules part the rows in the same way.
func (r Rule) SameGroups(o Rule) bool { return slices.Equal(sorted(r.By), sorted(o.By)) }

// Overlap names a quantity that the cells of both rules add up to, if there is
// one. Unless they drop the same cells, the difference of the two totals is then
// what one of them dropped.
func (r Rule) Overlap(o Rule) (quantity string, found bool) {
	for _, pair := range [][2]Rule{{r, o}, {o, r}} {
		for _, a := range pair[0].Measures() {
			for _, b := range pair[1].Measures() {
				// Counts differ only by NULLs, which a column may not have.
				if a.Function == "count" && b.Function == "count" {
					return "counts", true
				}
				if a.Function != "count" && b.Function != "count" && a.Column == b.Column {
					return "values of " + a.Column, true
				}
			}
			// The keys of cells are values too.
			if a.Function != "count" && slices.Contains(pair[1].By, a.Column) {
				return "values of " + a.Column, true
			}
		}
	}
	return "", false
}
