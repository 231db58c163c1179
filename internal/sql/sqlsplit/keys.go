package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// withKeys returns the predicates with their key filters. Equalities between the
// same two leaves become one predicate, since their columns are seldom
// independent and filter best together.
func (j *join) withKeys() (merged []*predicate) {
	for _, p := range j.predicates {
		if len(p.keys) == 0 && (p.on == nil || p.on.attach.join != "") {
			p.keys = j.keysOf(p.expr, p.on, p.on != nil && p.on.attach.join == "SEMI")
		}
		i := slices.IndexFunc(merged, func(q *predicate) bool {
			return q.on == p.on && len(q.keys) > 0 && slices.EqualFunc(q.keys, ordered(p.keys, q.keys), sameWay)
		})
		if i < 0 {
			merged = append(merged, p)
			continue
		}
		merged[i].expr = sqltree.And(merged[i].expr, p.expr)
		merged[i].boost = max(merged[i].boost, p.boost)
		merged[i].keys = mergeKeys(merged[i].keys, p.keys)
	}
	return merged
}

func sameWay(a, b *key) bool { return a.from == b.from && a.to == b.to }

// ordered returns the two directions of an equality in the order that like has them.
func ordered(keys, like []*key) []*key {
	if len(keys) == 2 && !sameWay(keys[0], like[0]) {
		return []*key{keys[1], keys[0]}
	}
	return keys
}

func mergeKeys(keys, more []*key) []*key {
	for _, k := range more {
		if i := slices.IndexFunc(keys, func(other *key) bool { return sameWay(k, other) }); i >= 0 {
			keys[i].terms = append(keys[i].terms, k.terms...)
		} else {
			keys = append(keys, k)
		}
	}
	return keys
}

// keysOf returns the key filters that an equality allows. If it defines the join
// of the attached leaf on, then it may always shrink that leaf, but the kept
// side only in a semi join.
func (s *splitter) keysOf(term *sqltree.Node, on *leaf, semi bool) (keys []*key) {
	operator := "="
	if term.Type() == "COMPARE_NOT_DISTINCT_FROM" {
		operator = "IS NOT DISTINCT FROM"
	} else if term.Type() != "COMPARE_EQUAL" {
		return nil
	}
	// Each side would be worked out apart from the join, where its literals might not be cleared.
	if term.Contains(isSecret) {
		return nil
	}
	for _, sides := range [][2]string{{"left", "right"}, {"right", "left"}} {
		from, to := term.Get(sides[0]), term.Get(sides[1])
		sources, targets := s.leavesIn(from), s.leavesIn(to)
		if len(sources) != 1 || len(targets) != 1 || sources[0] == targets[0] {
			return nil
		}
		source, target := sources[0], targets[0]
		// A padded leaf's keys are not those of its rows, and a row taken from it comes back padded.
		free := on == nil && source.attach == nil || semi && source == on
		if target == on || free && target.attach == nil {
			fromDistinct, toDistinct := s.matched(from, to)
			keys = append(keys, &key{from: source, to: target, terms: []*keyTerm{{
				from: from, to: to, operator: operator, hashAs: s.hashType(from, to), toColumns: s.columnsIn(to),
				fromDistinct: fromDistinct, toDistinct: toDistinct, width: s.keyWidth(from),
				base: min(s.columnsIn(from)[0].base, s.columnsIn(to)[0].base),
			}}})
		}
	}
	return keys
}

// hashType returns a type in which two columns hash alike whenever they are equal, or "".
func (s *splitter) hashType(a, b *sqltree.Node) string {
	if !s.alike(a, b) {
		return ""
	}
	switch typ := s.columnOf(a).Type; typ {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT":
		return "BIGINT"
	case "VARCHAR", "BLOB", "UUID", "DATE", "TIMESTAMP":
		return typ
	}
	return ""
}

const (
	// hashSlots is the slots of a Bloom filter for each key. It has one hash
	// function, and travels as the sorted gaps between its set bits.
	hashSlots = 64
	// hashWidth is the bytes that then stand for one key.
	hashWidth = 1.1
)

func (k *key) hashable() bool {
	return !slices.ContainsFunc(k.terms, func(t *keyTerm) bool { return t.hashAs == "" })
}

func (k *key) hash(side func(*keyTerm) string) string {
	var list []string
	for _, t := range k.terms {
		list = append(list, fmt.Sprintf("CAST(%s AS %s)", side(t), t.hashAs))
	}
	return "hash(" + strings.Join(list, ", ") + ")"
}

// take returns the query of a filter for the keys of some rows. Sorted keys compress best.
func (k *key) take(rows string, hashed bool) string {
	if hashed {
		return fmt.Sprintf("SELECT DISTINCT hash %% slots AS slot, slots FROM (SELECT hash, CAST(%d * count(*) OVER () AS UBIGINT) AS slots FROM (SELECT DISTINCT %s AS hash FROM (%s))) ORDER BY slot",
			hashSlots, k.hash(func(t *keyTerm) string { return t.fromSQL }), rows)
	}
	var list []string
	for i, t := range k.terms {
		list = append(list, fmt.Sprintf("%s AS key%d", t.fromSQL, i))
	}
	return fmt.Sprintf("SELECT DISTINCT %s FROM (%s) ORDER BY ALL", selectList(list), rows)
}

// reduce returns the rows that pass a filter. It compares as the join will, so
// keys of different types and NULL keys fare the same.
func (k *key) reduce(rows, filter string, hashed bool) string {
	var conditions []string
	for i, t := range k.terms {
		conditions = append(conditions, fmt.Sprintf("(%s) %s keys.key%d", t.toSQL, t.operator, i))
	}
	if hashed {
		slots := fmt.Sprintf("(SELECT max(slots) FROM (%s))", filter)
		return fmt.Sprintf("SELECT * FROM (%s) WHERE %s %% %s IN (SELECT slot FROM (%s))", rows, k.hash(func(t *keyTerm) string { return t.toSQL }), slots, filter)
	}
	return fmt.Sprintf("SELECT * FROM (%s) SEMI JOIN (%s) AS keys%s", rows, filter, clause("ON", conditions))
}
