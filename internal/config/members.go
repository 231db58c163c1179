package config

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/privacy"
)

// These checks need the node's certificate or the roster, and so are apart from Parse.

// declarations yields the labels of each table and stream, with its section.
func (c *Config) declarations(yield func(key, labels.Declared) bool) {
	for _, t := range c.Tables {
		if !yield(c.root().with("tables", t.Name), t.Declared) {
			return
		}
	}
	for _, s := range c.Streams {
		if !yield(c.root().with("streams", s.Name), s.Declared) {
			return
		}
	}
}

// CheckLevel reports a level above the node's own, which the node would hold
// without satisfying, and a column's level below its table's, which would have no effect.
func (c *Config) CheckLevel(node privacy.Level) error {
	for at, declared := range c.declarations {
		if err := checkLevels(at, declared, node); err != nil {
			return err
		}
	}
	return nil
}

func checkLevels(section key, declared labels.Declared, node privacy.Level) error {
	noun := strings.TrimSuffix(section.path[0], "s") // "table" or "stream"
	checkHeld := func(at key, level *privacy.Level) error {
		if level == nil || *level <= node {
			return nil
		}
		return at.with("level").invalid("is %d, above this node's level of %d", *level, node).
			Fix("Lower it, or keep the %s on a node of level %d or more.", noun, *level)
	}
	if err := checkHeld(section, declared.Level); err != nil {
		return err
	}
	for _, l := range declared.Labels {
		column := section.with("columns", l.Column)
		if err := checkHeld(column, l.Level); err != nil {
			return err
		}
		if table := declared.LevelAt(node); l.Level != nil && *l.Level < table {
			return column.with("level").invalid("is %d, below its %s's level of %d", *l.Level, noun, table).
				Fix("Set level = %d under [%s], and give each of the other columns that needs it a higher one.", *l.Level, section.path)
		}
	}
	for i, r := range declared.Releases {
		if err := checkHeld(section.with("release").item(i), &r.Level); err != nil {
			return err
		}
	}
	return nil
}

// UnmatchedTerms returns a warning for each term of an allow list that matches none of the members.
func (c *Config) UnmatchedTerms(members []privacy.Member) (warnings []string) {
	check := func(at key, list privacy.List) {
		for _, term := range list {
			if !slices.ContainsFunc(members, privacy.List{term}.Matches) {
				warnings = append(warnings, at.with("allow").invalid("has %q, which matches no known member", term).Cause)
			}
		}
	}
	for at, declared := range c.declarations {
		check(at, declared.Allow)
		for _, l := range declared.Labels {
			check(at.with("columns", l.Column), l.Allow)
		}
		for i, r := range declared.Releases {
			check(at.with("release").item(i), r.Allow)
		}
	}
	for _, command := range c.Commands {
		check(c.root().with("commands", command.Name), command.Allow)
	}
	return warnings
}
