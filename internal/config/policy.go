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

func (c *Config) checkRange(at keyPath, level *privacy.Level) error {
	if level != nil && (*level < 0 || *level > privacy.MaxLevel) {
		return c.source.Invalid(at, "has a value that it cannot take").Fix("Set it to a level from 0 to 9.")
	}
	return nil
}

// setColumns reads the sections under a table's columns.
func (c *Config) setColumns(t *tablespec.Table, in keyPath, docs map[string]columnDocument) error {
	names := slices.Sorted(maps.Keys(docs))
	if err := c.checkSQLNames(in, names); err != nil {
		return err
	}
	for _, name := range names {
		at, doc := in.With(name), docs[name]
		declared := strings.TrimSpace(doc.Type)
		labelled := doc.Level != nil || doc.Allow != nil
		if declared == "" && (!labelled || c.source.Has(at.With("type"))) {
			return c.source.Invalid(at, "has no type, level or allow").Fix(`Add one, like this: type = "VARCHAR"`)
		}
		if declared != "" {
			t.Types = append(t.Types, tablespec.ColumnType{Column: name, Type: declared, Line: c.source.Line(at.With("type"))})
		}
		if err := c.checkRange(at.With("level"), doc.Level); err != nil {
			return err
		}
		allow, err := c.allowList(at.With("allow"), doc.Allow)
		if err != nil {
			return err
		}
		if labelled {
			t.Labels = append(t.Labels, labels.Column{Column: name, Level: doc.Level, Allow: allow, Line: c.source.Line(at)})
		}
	}
	return nil
}

func (c *Config) setReleases(t *tablespec.Table, in keyPath, docs []releaseDocument) error {
	if len(docs) > maxRules {
		return c.source.Invalid(in, "has %d rules", len(docs)).Fix("Keep at most %d; one rule can name many aggregates.", maxRules)
	}
	for i, doc := range docs {
		r, err := c.release(in.Item(i), doc)
		if err != nil {
			return err
		}
		t.Releases = append(t.Releases, r)
	}
	return nil
}

func (c *Config) release(at keyPath, doc releaseDocument) (r labels.Release, err error) {
	switch {
	case doc.Level == nil:
		return r, c.source.Invalid(at, "has no level").Fix("Add the level at which its cells are released, like this: level = 0")
	case len(doc.Aggregates) == 0:
		return r, c.source.Invalid(at.With("aggregates"), "names nothing").Fix(`List what is released, like this: aggregates = ["count(*)", "avg(cost)"]`)
	case len(doc.Aggregates) > maxRuleTerms || len(doc.By) > maxRuleTerms:
		return r, c.source.Invalid(at, "is too long").Fix("Keep at most %d aggregates, and as many by columns.", maxRuleTerms)
	case !c.source.Has(at.With("min_rows")):
		return r, c.source.Invalid(at, "has no min_rows").Fix("Add the fewest values that a cell must have, like this: min_rows = 10")
	case doc.MinRows < 2 || doc.MinRows > maxMinRows:
		return r, c.source.Invalid(at.With("min_rows"), "is %d", doc.MinRows).Fix("Set it from 2 to %d, since a cell of one row is that row.", maxMinRows)
	}
	r = labels.Release{Rule: release.Rule{MinRows: int(doc.MinRows), Unit: sqltree.Fold(doc.Unit)}, Level: *doc.Level, Line: c.source.Line(at)}
	for _, text := range doc.Aggregates {
		a, ok := release.Parse(text)
		if !ok {
			return r, c.source.Invalid(at.With("aggregates"), "has %.80q, which is not an aggregate that can be released", text).
				Fix("Use count(*), or one of %s over one column.", strings.Join(release.Functions, ", "))
		}
		r.Aggregates = append(r.Aggregates, a)
	}
	for _, column := range doc.By {
		if column = sqltree.Fold(column); !slices.Contains(r.By, column) {
			r.By = append(r.By, column)
		}
	}
	if c.source.Has(at.With("unit")) && (r.Unit == "" || slices.Contains(r.By, r.Unit)) {
		return r, c.source.Invalid(at.With("unit"), "is empty or in by, so no cell could have two of its values").
			Fix(`Name the column that tells whose a row is, like this: unit = "patient"`)
	}
	if err := c.checkRange(at.With("level"), doc.Level); err != nil {
		return r, err
	}
	r.Allow, err = c.allowList(at.With("allow"), doc.Allow)
	return r, err
}

// checkSubtraction refuses two rules over the same files whose cells, one taken
// from the other, would leave what one of them dropped.
func (c *Config) checkSubtraction() error {
	for i, t := range c.Tables {
		for j, r := range t.Releases {
			for _, other := range t.Releases[:j] {
				if err := c.subtractable(other, r); err != nil {
					return err
				}
			}
			for _, twin := range c.Tables[:i] {
				for _, other := range twin.Releases {
					if quantity, overlap := other.Overlap(r.Rule); overlap && twin.Path == t.Path {
						return c.Errorf(r.Line, "this release rule and the one on line %d both give %s of the same files, so one could be subtracted from the other", other.Line, quantity).
							Fix("Put both under one table, where they are renewed together.")
					}
				}
			}
		}
	}
	return nil
}

func (c *Config) subtractable(a, b labels.Release) error {
	quantity, overlap := a.Overlap(b.Rule)
	// A higher level may be given smaller cells of the same groups, which it needs no subtraction to read.
	tiered := a.MinRows < b.MinRows && a.Level > b.Level || b.MinRows < a.MinRows && b.Level > a.Level
	switch {
	case a.ID() == b.ID():
		return c.Errorf(b.Line, "this release rule has the same cells as the one on line %d", a.Line).Fix("Keep one of them.")
	case a.SameGroups(b.Rule) && a.Unit != b.Unit:
		return c.Errorf(b.Line, "this release rule has the same by as the one on line %d, and another unit", a.Line).Fix("Give both the same unit, since they are renewed together.")
	case !overlap || a.SameGroups(b.Rule) && (a.MinRows == b.MinRows || tiered):
		return nil
	}
	return c.Errorf(b.Line, "this release rule and the one on line %d both give %s, so one could be subtracted from the other to bare a dropped cell", a.Line, quantity).
		Fix("Give them the same by and min_rows, or make them one rule: a query can roll its cells up by fewer columns.")
}

// labelled yields the labels of each table and stream, with its section.
func (c *Config) labelled(yield func(keyPath, labels.Declared) bool) {
	for _, t := range c.Tables {
		if !yield(keyPath{"tables", t.Name}, t.Declared) {
			return
		}
	}
	for _, s := range c.Streams {
		if !yield(keyPath{"streams", s.Name}, s.Declared) {
			return
		}
	}
}

// noun returns "table" or "stream", for a key in the section of one.
func noun(at keyPath) string { return strings.TrimSuffix(at[0], "s") }

// CheckLevel reports a level above the node's own, which the node would hold
// without satisfying, and a column's level below its table's, which would have no effect.
func (c *Config) CheckLevel(node privacy.Level) error {
	above := func(at keyPath, level *privacy.Level) error {
		if level == nil || *level <= node {
			return nil
		}
		return c.source.Invalid(at.With("level"), "is %d, above this node's level of %d", *level, node).
			Fix("Lower it, or keep the %s on a node of level %d or more.", noun(at), *level)
	}
	for at, t := range c.labelled {
		if err := above(at, t.Level); err != nil {
			return err
		}
		for _, l := range t.Labels {
			column := at.With("columns", l.Column)
			if err := above(column, l.Level); err != nil {
				return err
			}
			if table := t.LevelAt(node); l.Level != nil && *l.Level < table {
				return c.source.Invalid(column.With("level"), "is %d, below its %s's level of %d", *l.Level, noun(at), table).
					Fix("Set level = %d under [%s], and give each of the other columns that needs it a higher one.", *l.Level, at)
			}
		}
		for i, r := range t.Releases {
			if err := above(at.With("release").Item(i), &r.Level); err != nil {
				return err
			}
		}
	}
	return nil
}

// Strangers returns a warning for each term of an allow list that matches none of the members.
func (c *Config) Strangers(members []privacy.Member) (warnings []string) {
	check := func(at keyPath, list privacy.List) {
		for _, term := range list {
			if !slices.ContainsFunc(members, privacy.List{term}.Matches) {
				warnings = append(warnings, c.source.Invalid(at.With("allow"), "has %q, which matches no known member", term).Cause)
			}
		}
	}
	for at, t := range c.labelled {
		check(at, t.Allow)
		for _, l := range t.Labels {
			check(at.With("columns", l.Column), l.Allow)
		}
		for i, r := range t.Releases {
			check(at.With("release").Item(i), r.Allow)
		}
	}
	for _, command := range c.Commands {
		check(keyPath{"commands", command.Name}, command.Allow)
	}
	return warnings
}
