package query

import (
	"maps"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

// Rules is a set of the planner's rules. Each makes a query faster and leaves its
// answer alone, so tests and benchmarks switch them off through [Request.Without].
type Rules struct {
	// Split has the rules by which a query is cut into fragments.
	Split sqlsplit.Rules
	// Links is planning by each link's own delay and rate.
	Links bool
	// Detours is sending through a third node that satisfies the label, where that clearly beats the direct link.
	Detours bool
	// Learning is correcting estimates by the rows and bytes of finished queries.
	Learning bool
}

// Union returns the rules that are in either set.
func (r Rules) Union(o Rules) Rules {
	return Rules{r.Split | o.Split, r.Links || o.Links, r.Detours || o.Detours, r.Learning || o.Learning}
}

// Placement is splitting a query at all. Without it, every table goes to the coordinator.
var Placement = Rules{Split: ^sqlsplit.Rules(0), Detours: true}

var rulesByName = map[string]Rules{
	"placement":   Placement,
	"links":       {Links: true, Detours: true},
	"detours":     {Detours: true},
	"learning":    {Learning: true},
	"reductions":  {Split: ^sqlsplit.Blocks},
	"pushdown":    {Split: sqlsplit.Pushdown},
	"transitive":  {Split: sqlsplit.Transitive},
	"key-filters": {Split: sqlsplit.KeyFilters},
	"hashed-keys": {Split: sqlsplit.HashedKeys},
	"partials":    {Split: sqlsplit.Partials},
	"early":       {Split: sqlsplit.Early},
	"shardwise":   {Split: sqlsplit.Shardwise},
}

// RuleNames returns the names that [ParseRules] takes, sorted.
func RuleNames() []string { return slices.Sorted(maps.Keys(rulesByName)) }

// ParseRules returns the named rules.
func ParseRules(names []string) (Rules, error) {
	var all Rules
	for _, name := range names {
		rules, ok := rulesByName[name]
		if !ok {
			return all, fault.New(fault.Invalid, "the planner has no rule %q", name).Fix("Its rules are %s.", strings.Join(RuleNames(), ", "))
		}
		all = all.Union(rules)
	}
	return all, nil
}
