package release

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// Series is a shard's rules that have the same by columns. They share one stored
// release, since cells from two moments could be subtracted from each other.
type Series struct {
	Rules []Rule
	// Margins has each part of the by columns by which a member can total the rows
	// for itself, and so subtract released cells from a total.
	Margins [][]string
}

// SeriesID is the same for the rules of one series.
func (r Rule) SeriesID() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", sorted(r.By))))
}

func (s Series) by() []string { return sorted(s.Rules[0].By) }

// unit is the same for all the rules, as a config is refused otherwise.
func (s Series) unit() string { return s.Rules[0].Unit }

// thresholds returns the least and the greatest of the rules' min_rows.
func (s Series) thresholds() (least, most int64) {
	least = int64(s.Rules[0].MinRows)
	for _, r := range s.Rules {
		least, most = min(least, int64(r.MinRows)), max(most, int64(r.MinRows))
	}
	return least, most
}

// Edition names one state of a stored release. The zero Edition is that of none.
type Edition struct {
	Number uint64
	// Keeper is the node that made it. Among replicas, only that one makes the next.
	Keeper string
}

// After reports whether e is the later of two.
func (e Edition) After(o Edition) bool {
	return e.Number > o.Number || e.Number == o.Number && e.Keeper > o.Keeper
}

// Aspect is what a track follows of each row.
type Aspect uint8

// The aspects. Their numbers are stored.
const (
	// Retired marks a place in the list that is no longer used.
	Retired Aspect = iota
	// Presence is that the row is there, with a value if the track has a column.
	Presence
	// Value is the column's value.
	Value
	// Identity is all that the row has beside the released values. It tells a row
	// that was edited from one that took another's place.
	Identity
)

// Track is one way to count how many of a cell's rows have changed. With a unit, it counts that column's values.
type Track struct {
	Aspect       Aspect
	Column, Unit string
}

// Head describes a stored release. Cells refer to its lists by place, so those only grow.
type Head struct {
	Edition
	Tracks []Track
	// Measures has the zero Aggregate in place of one that no rule gives any longer.
	Measures []Aggregate
	// Kinds has the kind of value that each column held.
	Kinds map[string]string
}

// adapted returns the head for the rules as they are now. A column stays tracked
// after its rule is gone, or two edits of the config would release it afresh.
func (h Head) adapted(s Series) Head {
	tracks := []Track{{Aspect: Identity}}
	var measures []Aggregate
	for _, r := range s.Rules {
		measures = append(measures, r.Measures()...)
	}
	for _, m := range append([]Aggregate{Rows}, measures...) {
		for _, unit := range []string{"", s.unit()} {
			tracks = append(tracks, Track{Presence, m.Column, unit})
			if m.Function != "count" {
				tracks = append(tracks, Track{Value, m.Column, unit})
			}
		}
	}
	h.Tracks = extended(h.Tracks, tracks, func(t Track) bool { return t.Unit == "" || t.Unit == s.unit() })
	h.Measures = extended(h.Measures, measures, func(m Aggregate) bool { return slices.Contains(measures, m) })
	return h
}

// extended returns a list with zero in place of what is not kept, and then the wanted items that it lacks.
func extended[T comparable](list, wanted []T, keep func(T) bool) []T {
	out := make([]T, len(list))
	for i, item := range list {
		if keep(item) {
			out[i] = item
		}
	}
	for _, item := range wanted {
		if !slices.Contains(out, item) {
			out = append(out, item)
		}
	}
	return out
}

// Cell is what is stored of a group of rows, apart from its values.
type Cell struct {
	ID int64 `msgpack:"i"`
	// Key has a digest of each by column's value.
	Key []int64 `msgpack:"k"`
	// Made is when its values were last released, in Unix seconds. It is 0 if they never were.
	Made int64 `msgpack:"t,omitempty"`
	// Sizes has each track's count at that time.
	Sizes []int64 `msgpack:"s,omitempty"`
	// Hash was that of all its rows. While that is the same, they need not be compared.
	Hash int64 `msgpack:"h,omitempty"`
	// Withdrawn says that those values are no longer given, as most of the rows are gone.
	Withdrawn bool `msgpack:"w,omitempty"`
	// Measures is how many of the head's it had then.
	Measures int `msgpack:"m,omitempty"`
	// Past has its true rows at the last editions that renewed a cell under the same total.
	Past []PastSize `msgpack:"p,omitempty"`
}

// PastSize is a cell's rows at an edition.
type PastSize struct {
	Edition uint64 `msgpack:"e"`
	Rows    int64  `msgpack:"r"`
	// Released says that the edition renewed the cell, so that members know those rows.
	Released bool `msgpack:"x,omitempty"`
}

// Shown is the cells that a rule gives now.
type Shown struct {
	IDs []int64
	// Oldest is when the oldest of them was made.
	Oldest time.Time
	// Outdated says that some are left out as they lack what an edit added to the rule, and cannot be renewed yet.
	Outdated bool
}
