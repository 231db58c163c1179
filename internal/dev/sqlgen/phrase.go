package sqlgen

import (
	"slices"
	"strconv"
	"strings"
)

// phrase is SQL text that knows how it can be made smaller. A smaller form need
// not bind, but if it does, it too has one right answer.
type phrase struct {
	// A phrase is its format with a part at each @. If it has a separator, it is
	// its format and then its parts, or nothing at all if it has none.
	format, separator string
	parts             []*phrase
	// Phrases with the same tag, other than 0, can be dropped, but only together.
	tag int
	// simpler are phrases that can take its place.
	simpler []*phrase
}

// sql leaves out the parts for which the format has no place.
func sql(format string, parts ...*phrase) *phrase {
	return &phrase{format: format, parts: parts[:strings.Count(format, "@")]}
}

func list(prefix, separator string, parts ...*phrase) *phrase {
	return &phrase{format: prefix, separator: separator, parts: parts}
}

func (p *phrase) tagged(tag int) *phrase { return &phrase{format: "@", parts: []*phrase{p}, tag: tag} }

func (p *phrase) or(simpler ...*phrase) *phrase {
	q := *p
	q.simpler = slices.Concat(p.simpler, simpler)
	return &q
}

func (p *phrase) String() string {
	if p == nil {
		return ""
	}
	var parts []string
	for _, part := range p.parts {
		parts = append(parts, part.String())
	}
	if p.separator != "" {
		parts = keep(parts, func(s string) bool { return s != "" })
		if len(parts) == 0 {
			return ""
		}
		return p.format + strings.Join(parts, p.separator)
	}
	var b strings.Builder
	for i, literal := range strings.Split(p.format, "@") {
		if i > 0 {
			b.WriteString(parts[i-1])
		}
		b.WriteString(literal)
	}
	return b.String()
}

// edit returns a copy with change applied to each phrase, parents first. A result of nil drops the phrase.
func (p *phrase) edit(change func(*phrase) *phrase) *phrase {
	if p == nil {
		return nil
	}
	if changed := change(p); changed != p {
		return changed
	}
	each := func(list []*phrase) (edited []*phrase) {
		for _, part := range list {
			edited = append(edited, part.edit(change))
		}
		return edited
	}
	q := *p
	q.parts = each(p.parts)
	if slices.Equal(q.parts, p.parts) {
		return p
	}
	q.simpler = each(p.simpler)
	return &q
}

// serials numbers the tags and the made-up names of one query.
type serials struct{ last int }

func (s *serials) next() int {
	s.last++
	return s.last
}

// fresh returns a name that nothing else has.
func (s *serials) fresh(prefix string) string { return prefix + strconv.Itoa(s.next()) }

// optional returns a phrase that can be dropped by itself.
func (s *serials) optional(p *phrase) *phrase { return p.tagged(s.next()) }

// all joins conditions with AND. Each can be dropped.
func (s *serials) all(prefix string, terms ...*phrase) *phrase {
	all := list(prefix, " AND ")
	for _, term := range terms {
		all.parts = append(all.parts, s.optional(term))
	}
	return all
}

// Query is a SELECT with one right answer. It names _node or has a star, never both.
type Query struct{ root *phrase }

// SQL returns the query's text.
func (q Query) SQL() string { return q.root.String() }

// smaller returns the queries that are one step smaller, the shortest first.
func (q Query) smaller() (queries []Query) {
	whole := q.SQL()
	seen := map[string]bool{}
	lengths := map[Query]int{}
	try := func(change func(*phrase) *phrase) {
		next := Query{q.root.edit(change)}
		if text := next.SQL(); !seen[text] && text != "" && len(text) < len(whole) {
			seen[text], lengths[next] = true, len(text)
			queries = append(queries, next)
		}
	}
	replace := func(matches func(*phrase) bool, with *phrase) {
		try(func(p *phrase) *phrase {
			if matches(p) {
				return with
			}
			return p
		})
	}
	q.root.edit(func(old *phrase) *phrase {
		if old.tag != 0 {
			replace(func(p *phrase) bool { return p.tag == old.tag }, nil)
		}
		for _, simple := range old.simpler {
			// By its text, so that an expression changes in GROUP BY as it does in the select list.
			text := old.String()
			replace(func(p *phrase) bool { return len(p.simpler) > 0 && p.String() == text }, simple)
		}
		return old
	})
	slices.SortStableFunc(queries, func(a, b Query) int { return lengths[a] - lengths[b] })
	return queries
}
