package coordinator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// missingColumnWarnings warns of each column that is read from a shard that does not have it, as a misspelt one would be.
func missingColumnWarnings(p *plan) (warnings []string) {
	for _, path := range p.placement.paths {
		for _, name := range path.Sources() {
			var nodes []string
			for _, cp := range path.Part.Copies {
				if catalog.Find(path.Table.ColumnsAt(cp.Shard), name) < 0 && slices.Contains(p.readAt(path), cp.Node) {
					nodes = append(nodes, cp.Node)
				}
			}
			if nodes != nil {
				warnings = append(warnings, fmt.Sprintf("table %s has no column %s on node %s, so it is NULL in those rows", path.Table.Name, name, strings.Join(nodes, " and ")))
			}
		}
	}
	return warnings
}

// releaseWarnings tells, for each rule that is used, what it leaves out, and how old its cells are if they have been read.
func releaseWarnings(placed *placement, ages []protocol.ReleaseAge) (warnings []string) {
	released := slices.DeleteFunc(slices.Clone(placed.paths), func(path access.Path) bool { return path.Rule == nil || placed.copies(path) == nil })
	for _, path := range released {
		var shards []string
		for _, other := range released {
			if other.Table == path.Table && other.Rule.ID() == path.Rule.ID() {
				shards = ordered.Add(shards, other.Part.Name)
			}
		}
		counted := "values"
		if path.Rule.Unit != "" {
			counted += " of " + path.Rule.Unit
		}
		warning := fmt.Sprintf("the answer is released: table %s on %s gives only %v, and small cells, of fewer than %d %s, are left out",
			path.Table.Name, strings.Join(shards, " and "), *path.Rule, path.Rule.MinRows, counted)
		oldest := time.Duration(-1)
		for _, age := range ages {
			if sqltree.Same(age.Table, path.Table.Name) && age.Rule == path.Rule.ID() {
				oldest = max(oldest, age.Age)
			}
		}
		if oldest >= 0 {
			warning += fmt.Sprintf("; a cell is renewed only after that many have changed, and the oldest is %s old", roughly(oldest))
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

func roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return "under 2 minutes"
	case d < 2*time.Hour:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

// addRunWarnings adds those that only a run can give: the ages of released cells, the owners' notices, and replicas that differ.
func (p *plan) addRunWarnings(metadata protocol.Metadata, replicas []string) {
	ageless := releaseWarnings(p.placement, nil)
	others := slices.DeleteFunc(p.warnings, func(w string) bool { return slices.Contains(ageless, w) })
	p.warnings = ordered.Union(others, releaseWarnings(p.placement, metadata.Ages), slices.Sorted(slices.Values(metadata.Notices)), replicas)
}
