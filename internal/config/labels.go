package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

const (
	maxRules = 32
	// maxRuleTerms bounds a rule's aggregates, and its by columns.
	maxRuleTerms = 64
	maxMinRows   = 1_000_000_000
)

type columnDocument struct {
	Type  string
	Level *privacy.Level
	Allow *[]string
}

type releaseDocument struct {
	Level      *privacy.Level
	Allow      *[]string
	Aggregates []string
	By         []string
	MinRows    int64 `toml:"min_rows"`
	Unit       string
}

// readColumns reads the sections under the columns of a table or a stream.
func readColumns(columns key, docs map[string]columnDocument) (types []tablespec.ColumnType, labelled []labels.Column, err error) {
	names := slices.Sorted(maps.Keys(docs))
	if err := columns.checkSQLNames(names); err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		at, doc := columns.with(name), docs[name]
		typ := strings.TrimSpace(doc.Type)
		if typ == "" && (!doc.hasLabel() || at.with("type").isSet()) {
			return nil, nil, at.invalid("has no type, level or allow").Fix(`Add one, like this: type = "VARCHAR"`)
		}
		allow, err := at.label(doc.Level, doc.Allow)
		if err != nil {
			return nil, nil, err
		}
		if typ != "" {
			types = append(types, tablespec.ColumnType{Column: name, Type: typ, Line: at.with("type").line()})
		}
		if doc.hasLabel() {
			labelled = append(labelled, labels.Column{Column: name, Level: doc.Level, Allow: allow, Line: at.line()})
		}
	}
	return types, labelled, nil
}

func (doc columnDocument) hasLabel() bool { return doc.Level != nil || doc.Allow != nil }

func readReleases(at key, docs []releaseDocument) (rules []labels.Release, err error) {
	if len(docs) > maxRules {
		return nil, at.invalid("has %d rules", len(docs)).Fix("Keep at most %d; one rule can name many aggregates.", maxRules)
	}
	for i, doc := range docs {
		r, err := readRelease(at.item(i), doc)
		if err != nil {
			return nil, err
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func readRelease(at key, doc releaseDocument) (r labels.Release, err error) {
	switch {
	case doc.Level == nil:
		return r, at.invalid("has no level").Fix("Add the level at which its cells are released, like this: level = 0")
	case len(doc.Aggregates) == 0:
		return r, at.with("aggregates").invalid("names nothing").Fix(`List what is released, like this: aggregates = ["count(*)", "avg(cost)"]`)
	case len(doc.Aggregates) > maxRuleTerms || len(doc.By) > maxRuleTerms:
		return r, at.invalid("is too long").Fix("Keep at most %d aggregates, and as many by columns.", maxRuleTerms)
	case !at.with("min_rows").isSet():
		return r, at.invalid("has no min_rows").Fix("Add the fewest values that a cell must have, like this: min_rows = 10")
	case doc.MinRows < 2 || doc.MinRows > maxMinRows:
		return r, at.with("min_rows").invalid("is %d", doc.MinRows).Fix("Set it from 2 to %d, since a cell of one row is that row.", maxMinRows)
	}
	r = labels.Release{Rule: release.Rule{MinRows: int(doc.MinRows), Unit: sqltree.Fold(doc.Unit)}, Level: *doc.Level, Line: at.line()}
	for _, text := range doc.Aggregates {
		a, ok := release.Parse(text)
		if !ok {
			return r, at.with("aggregates").invalid("has %.80q, which is not an aggregate that can be released", text).
				Fix("Use count(*), or one of %s over one column.", strings.Join(release.Functions, ", "))
		}
		r.Aggregates = append(r.Aggregates, a)
	}
	for _, column := range doc.By {
		column = sqltree.Fold(column)
		if !slices.Contains(r.By, column) {
			r.By = append(r.By, column)
		}
	}
	if at.with("unit").isSet() && (r.Unit == "" || slices.Contains(r.By, r.Unit)) {
		return r, at.with("unit").invalid("is empty or in by, so no cell could have two of its values").
			Fix(`Name the column that tells whose a row is, like this: unit = "patient"`)
	}
	r.Allow, err = at.label(doc.Level, doc.Allow)
	return r, err
}

// checkSubtraction refuses two rules over the same files whose cells, one taken
// from the other, would leave what one of them dropped.
func checkSubtraction(file string, tables []tablespec.Table) error {
	for i, t := range tables {
		for j, r := range t.Releases {
			for _, earlier := range t.Releases[:j] {
				if err := checkRulePair(file, earlier, r); err != nil {
					return err
				}
			}
			for _, other := range tables[:i] {
				if other.Path != t.Path {
					continue
				}
				if err := checkAcrossTables(file, other.Releases, r); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkAcrossTables holds a rule against those of another table over the same files.
func checkAcrossTables(file string, others []labels.Release, r labels.Release) error {
	for _, other := range others {
		if quantity, overlap := other.Overlap(r.Rule); overlap {
			return errorAt(file, r.Line, "this release rule and the one on line %d both give %s of the same files, so one could be subtracted from the other", other.Line, quantity).
				Fix("Put both under one table, where they are renewed together.")
		}
	}
	return nil
}

// checkRulePair holds two rules of one table against each other.
func checkRulePair(file string, a, b labels.Release) error {
	quantity, overlap := a.Overlap(b.Rule)
	// A higher level may be given smaller cells of the same groups, which it needs no subtraction to read.
	tiered := a.MinRows < b.MinRows && a.Level > b.Level || b.MinRows < a.MinRows && b.Level > a.Level
	switch {
	case a.ID() == b.ID():
		return errorAt(file, b.Line, "this release rule has the same cells as the one on line %d", a.Line).Fix("Keep one of them.")
	case a.SameGroups(b.Rule) && a.Unit != b.Unit:
		return errorAt(file, b.Line, "this release rule has the same by as the one on line %d, and another unit", a.Line).Fix("Give both the same unit, since they are renewed together.")
	case !overlap || a.SameGroups(b.Rule) && (a.MinRows == b.MinRows || tiered):
		return nil
	}
	return errorAt(file, b.Line, "this release rule and the one on line %d both give %s, so one could be subtracted from the other to bare a dropped cell", a.Line, quantity).
		Fix("Give them the same by and min_rows, or make them one rule: a query can roll its cells up by fewer columns.")
}
