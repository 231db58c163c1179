package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sqltree"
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
			keys = append(keys, &key{from: source, to: target, terms: []*keyTerm{{
				from: from, to: to, operator: operator,
				fromDistinct: s.distinct(from), toDistinct: s.distinct(to), width: s.keyWidth(from),
			}}})
		}
	}
	return keys
}
