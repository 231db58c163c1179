// Package labels holds what an owner declares of the privacy of a table or a
// stream, and turns that into the shard's policy.
package labels

import (
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/privacy"
)

// Declared is a shard's labels and release rules, as its config gives them.
type Declared struct {
	// Level is nil if the shard takes its node's.
	Level *privacy.Level
	// Allow is nil when unset, and empty when only the owner is allowed.
	Allow privacy.List
	// Labels is sorted by column.
	Labels   []Column
	Releases []Release
}

// Column is what a column adds to its shard's label.
type Column struct {
	Column string
	Level  *privacy.Level
	Allow  privacy.List
	Line   int
}

// Release is a release rule. A nil Allow keeps the lists of what it releases.
type Release struct {
	release.Rule
	Level privacy.Level
	Allow privacy.List
	Line  int
}

// LevelAt returns the shard's level on a node of the given one.
func (d Declared) LevelAt(node privacy.Level) privacy.Level {
	if d.Level != nil {
		return *d.Level
	}
	return node
}

// Policy returns the labels that the shard has at its owner.
func (d Declared) Policy(owner privacy.Member) catalog.Policy {
	level := d.LevelAt(owner.Level)
	p := catalog.Policy{Label: privacy.NewLabel(level, owner.Name, d.Allow)}
	for _, c := range d.Labels {
		label := privacy.NewLabel(level, owner.Name, c.Allow)
		if c.Level != nil {
			label.Level = max(level, *c.Level)
		}
		p.Labelled = append(p.Labelled, catalog.ColumnLabel{Column: c.Column, Label: label})
	}
	for _, r := range d.Releases {
		label := privacy.NewLabel(r.Level, owner.Name, r.Allow)
		if r.Allow == nil {
			label.Allow = p.Of(r.Columns()...).Allow
		}
		p.Releases = append(p.Releases, catalog.Release{Rule: r.Rule, Label: label})
	}
	return p
}
