package sqlsplit

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// hashSlots is the slots of a Bloom filter for each key. It has one hash
	// function, and travels as the sorted gaps between its set bits.
	hashSlots = 64
	// hashWidth is the bytes that then stand for one key.
	hashWidth = 1.1
)

func (k *keyFilter) hashable() bool {
	return !slices.ContainsFunc(k.terms, func(t *keyTerm) bool { return t.hashAs == "" })
}

func (k *keyFilter) hashSQL(side func(*keyTerm) string) string {
	var list []string
	for _, t := range k.terms {
		list = append(list, fmt.Sprintf("CAST(%s AS %s)", side(t), t.hashAs))
	}
	return "hash(" + strings.Join(list, ", ") + ")"
}

// keysSQL returns the query of a filter for the keys of some rows. Sorted keys compress best.
func (k *keyFilter) keysSQL(rows string, hashed bool) string {
	if hashed {
		hashes := fmt.Sprintf("SELECT DISTINCT %s AS hash FROM (%s)", k.hashSQL(func(t *keyTerm) string { return t.fromSQL }), rows)
		sized := fmt.Sprintf("SELECT hash, CAST(%d * count(*) OVER () AS UBIGINT) AS slots FROM (%s)", hashSlots, hashes)
		return fmt.Sprintf("SELECT DISTINCT hash %% slots AS slot, slots FROM (%s) ORDER BY slot", sized)
	}
	var list []string
	for i, t := range k.terms {
		list = append(list, fmt.Sprintf("%s AS key%d", t.fromSQL, i))
	}
	return fmt.Sprintf("SELECT DISTINCT %s FROM (%s) ORDER BY ALL", selectList(list), rows)
}

// reduceSQL returns the rows that pass a filter. It compares as the join will, so
// keys of different types and NULL keys fare the same.
func (k *keyFilter) reduceSQL(rows, filter string, hashed bool) string {
	var conditions []string
	for i, t := range k.terms {
		conditions = append(conditions, fmt.Sprintf("(%s) %s keys.key%d", t.toSQL, t.operator, i))
	}
	if hashed {
		slots := fmt.Sprintf("(SELECT max(slots) FROM (%s))", filter)
		return fmt.Sprintf("SELECT * FROM (%s) WHERE %s %% %s IN (SELECT slot FROM (%s))", rows, k.hashSQL(func(t *keyTerm) string { return t.toSQL }), slots, filter)
	}
	return fmt.Sprintf("SELECT * FROM (%s) SEMI JOIN (%s) AS keys%s", rows, filter, clause("ON", conditions))
}

// innermost returns the deepest leaf to which a key filter can be applied with the same effect.
func (k *keyFilter) innermost() *leaf {
	target := k.to
	for {
		var inner []*leaf
		for _, t := range k.terms {
			for _, c := range t.toColumns {
				i := slices.IndexFunc(target.columns, func(own *column) bool { return own.id == c.id })
				if target.columns[i].inner == nil {
					return target
				}
				inner = including(inner, target.columns[i].inner.leaf)
			}
		}
		if len(inner) != 1 || inner[0].attach != nil || target.block.ordered {
			return target
		}
		target = inner[0]
	}
}
