// Package privacy holds labels and the one rule of flow: a member may receive
// data only if it satisfies the data's label.
//
// The model is QueryGuard's (Xu, Palanisamy and Joshi, 2018): a level and an
// allow list. Data derived from several sources takes the highest level and
// every list, so labels form a lattice and [Label.Join] only ever tightens.
package privacy

import (
	"fmt"
	"slices"
	"strings"
)

// Level orders data by sensitivity, and members by clearance. 0 is public.
type Level int

// MaxLevel is the highest level.
const MaxLevel Level = 9

const tagPrefix = "tag:"

// Member is what a certificate says of a node or a user.
type Member struct {
	Name  string
	Level Level
	Tags  []string
}

// List is an allow list of member names and "tag:" terms. A member matches it
// by matching any one term.
type List []string

// Matches reports whether m is on the list, by name or by tag.
func (l List) Matches(m Member) bool {
	return slices.ContainsFunc(l, func(term string) bool {
		if tag, ok := strings.CutPrefix(term, tagPrefix); ok {
			return slices.Contains(m.Tags, tag)
		}
		return term == m.Name
	})
}

func (l List) String() string { return "[" + strings.Join(l, ", ") + "]" }

// within reports whether every term of l is in o, which makes o redundant beside l.
func (l List) within(o List) bool {
	return !slices.ContainsFunc(l, func(term string) bool { return !slices.Contains(o, term) })
}

// Label says who may receive a piece of data. The zero Label is public.
// Labels are values: no method changes one, and callers must not either.
type Label struct {
	Level Level
	// Allow holds one list for each restricted source. A member must match all.
	Allow []List
}

// NewLabel returns the label that an owner sets on its data. A nil allow admits
// every member of the level. Otherwise the owner is on its own list, so an
// empty one keeps the data at home.
func NewLabel(level Level, owner string, allow List) Label {
	if allow == nil {
		return Label{Level: level}
	}
	return Label{Level: level}.Join(Label{Allow: []List{append(slices.Clone(allow), owner)}})
}

// Join returns the label of data derived from both l and o, in a canonical form.
func (l Label) Join(o Label) Label {
	var lists []List
	for _, list := range slices.Concat(l.Allow, o.Allow) {
		list = slices.Compact(slices.Sorted(slices.Values(list)))
		if slices.ContainsFunc(lists, func(kept List) bool { return kept.within(list) }) {
			continue
		}
		lists = append(slices.DeleteFunc(lists, list.within), list)
	}
	slices.SortFunc(lists, slices.Compare)
	return Label{Level: max(l.Level, o.Level), Allow: lists}
}

// Covers reports whether every member that satisfies l must satisfy o.
func (l Label) Covers(o Label) bool {
	return l.Level >= o.Level && !slices.ContainsFunc(o.Allow, func(list List) bool {
		return !slices.ContainsFunc(l.Allow, func(own List) bool { return own.within(list) })
	})
}

// Admits reports whether m satisfies the label.
func (l Label) Admits(m Member) bool {
	_, excluded := l.Excluding(m)
	return m.Level >= l.Level && !excluded
}

// Excluding returns the first allow list that m is not on, if there is one.
func (l Label) Excluding(m Member) (List, bool) {
	for _, list := range l.Allow {
		if !list.Matches(m) {
			return list, true
		}
	}
	return nil, false
}

// Shortfall says why m does not satisfy the label, or returns "" if it does.
func (l Label) Shortfall(m Member) string {
	var why []string
	if m.Level < l.Level {
		why = append(why, fmt.Sprintf("has level %d, below %d", m.Level, l.Level))
	}
	if list, excluded := l.Excluding(m); excluded {
		why = append(why, "is not on the allow list "+list.String())
	}
	return strings.Join(why, ", and ")
}

// Public reports whether every member satisfies the label.
func (l Label) Public() bool { return l.Level <= 0 && len(l.Allow) == 0 }

func (l Label) String() string {
	if l.Public() {
		return "public"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "level %d", l.Level)
	for _, list := range l.Allow {
		b.WriteString(", allow " + list.String())
	}
	return b.String()
}
