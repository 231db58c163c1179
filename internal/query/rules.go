package query

import (
	"maps"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

// switches is a set of the things that make a query faster and leave its answer alone.
type switches struct {
	split sqlsplit.Rules
	// links is knowing one link from another, detours is sending through a third
	// node, and learning is using the row counts of earlier queries.
	links, detours, learning bool
}

func (s switches) and(o switches) switches {
	return switches{s.split | o.split, s.links || o.links, s.detours || o.detours, s.learning || o.learning}
}

var rules = map[string]switches{
	"placement":   {split: ^sqlsplit.Rules(0), detours: true},
	"links":       {links: true, detours: true},
	"detours":     {detours: true},
	"learning":    {learning: true},
	"reductions":  {split: ^sqlsplit.Blocks},
	"pushdown":    {split: sqlsplit.Pushdown},
	"transitive":  {split: sqlsplit.Transitive},
	"key-filters": {split: sqlsplit.KeyFilters},
	"hashed-keys": {split: sqlsplit.HashedKeys},
	"partials":    {split: sqlsplit.Partials},
	"early":       {split: sqlsplit.Early},
	"shardwise":   {split: sqlsplit.Shardwise},
}

func ruleNames() []string { return slices.Sorted(maps.Keys(rules)) }

func switchedOff(names []string) (off switches, err error) {
	for _, name := range names {
		rule, ok := rules[name]
		if !ok {
			return off, fault.New(fault.Invalid, "the planner has no rule %q", name).Fix("Its rules are %s.", strings.Join(ruleNames(), ", "))
		}
		off = off.and(rule)
	}
	return off, nil
}
