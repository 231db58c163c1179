package release

import (
	"cmp"
	"slices"
	"time"
)

// Change compares one track of a cell with the cell's last release.
type Change struct {
	// Size counts its rows or units now, and Moved those that differ.
	Size, Moved int64
	// Any is also set by a row with no unit, which Moved does not count.
	Any bool
}

// Novelty is how a cell's rows differ from all that its earlier releases can be combined into.
// Those releases part the rows into cohorts, whose members have always come and gone together.
type Novelty struct {
	// Aspect is what rows are told apart by: all their values, or their identity alone.
	Aspect Aspect
	// Moved counts the rows or units that are new, or that have split from their cohort.
	Moved int64
	Any   bool
	// Least is the size of the smallest cohort.
	Least int64
}

// Survey compares a series' stored cells with a shard's rows, and decides which to release anew.
type Survey struct {
	Head
	series      Series
	least, most int64
	// rows is the place of the track that counts all rows.
	rows  int
	cells map[int64]*surveyed
}

type surveyed struct {
	Cell
	now  []Change
	hash int64
	// due says that it is to be released anew, and held that it would be, if that did not expose a total's remainder.
	due, held bool
}

// NewSurvey starts from what is stored, which may be nothing.
func NewSurvey(s Series, head Head, cells []Cell) *Survey {
	v := &Survey{Head: head.adapted(s), series: s, cells: map[int64]*surveyed{}}
	v.least, v.most = s.thresholds()
	v.rows = slices.Index(v.Tracks, Track{Aspect: Presence})
	for _, c := range cells {
		v.cells[c.ID] = &surveyed{Cell: c, now: make([]Change, len(v.Tracks))}
	}
	return v
}

// Found notes that the shard has rows with a key, and their hash.
func (v *Survey) Found(id, hash int64, key []int64) {
	if v.cells[id] == nil {
		v.cells[id] = &surveyed{Cell: Cell{ID: id, Key: key}, now: make([]Change, len(v.Tracks))}
	}
	v.cells[id].hash = hash
}

// Unsettled returns the cells whose tracks must be noted. The others are as they were released.
func (v *Survey) Unsettled() (ids []int64) {
	for _, c := range v.sorted() {
		if c.hash != c.Hash || len(c.Sizes) != len(v.Tracks) || c.Measures != len(v.Measures) || c.Withdrawn {
			ids = append(ids, c.ID)
			continue
		}
		for i, size := range c.Sizes {
			c.now[i].Size = size
		}
	}
	return ids
}

// Note gives the state of a track of a cell that was stored or found.
func (v *Survey) Note(id int64, track int, c Change) { v.cells[id].now[track] = c }

// Len returns the number of cells, small ones included.
func (v *Survey) Len() int { return len(v.cells) }

func (v *Survey) sorted() []*surveyed {
	cells := make([]*surveyed, 0, len(v.cells))
	for _, c := range v.cells {
		cells = append(cells, c)
	}
	slices.SortFunc(cells, func(a, b *surveyed) int { return cmp.Compare(a.ID, b.ID) })
	return cells
}

func (c *surveyed) sizesNow() []int64 {
	sizes := make([]int64, len(c.now))
	for i, change := range c.now {
		sizes[i] = change.Size
	}
	return sizes
}

// threshold is what a rule asks of a cell.
type threshold struct {
	least int64
	// tracks and measures are places in the head's lists.
	tracks   []int
	measures int
}

func (v *Survey) threshold(r Rule) threshold {
	t := threshold{least: int64(r.MinRows)}
	for _, m := range r.Measures() {
		// A large cell may have only one value in a column.
		t.tracks = append(t.tracks, slices.Index(v.Tracks, Track{Presence, m.Column, r.Unit}))
		t.measures = max(t.measures, slices.Index(v.Measures, m)+1)
	}
	return t
}

func (t threshold) met(sizes []int64) bool {
	return !slices.ContainsFunc(t.tracks, func(i int) bool { return i >= len(sizes) || sizes[i] < t.least })
}

// gives reports whether the rule gives the cell's stored values.
func (t threshold) gives(c *surveyed) bool {
	return !c.Withdrawn && t.met(c.Sizes) && !t.exceeds(c)
}

// exceeds reports whether the rule asks for something that the cell was not stored with.
func (t threshold) exceeds(c *surveyed) bool {
	return t.measures > c.Measures || slices.Max(t.tracks) >= len(c.Sizes)
}

func (v *Survey) allThresholds() (all []threshold) {
	for _, r := range v.series.Rules {
		all = append(all, v.threshold(r))
	}
	return all
}

// movement sums up a cell's tracks: whether some changed by enough rows, and whether some changed by too few.
func (v *Survey) movement(c *surveyed) (enough, tooFew bool) {
	var replaced, countTooFew bool
	for i, size := range c.Sizes {
		switch t, change := v.Tracks[i], c.now[i]; {
		case t.Aspect == Retired || !change.Any:
		case t.Aspect == Identity:
			replaced = change.Moved >= v.most
		case change.Moved >= v.most:
			enough = true
		case size < v.least: // No rule gave it, so there is nothing to subtract.
		case t.Aspect == Presence && t.Unit == "":
			countTooFew = true
		default:
			tooFew = true
		}
	}
	// If many rows came and went, a small change in their count reveals none of them.
	return enough, tooFew || countTooFew && (!enough || !replaced)
}

// Propose marks the cells whose change since their last release allows another. It
// returns those that [Survey.Confirm] must yet compare with the releases before that.
func (v *Survey) Propose() (unconfirmed []int64) {
	thresholds := v.allThresholds()
	for _, c := range v.sorted() {
		sizes := c.sizesNow()
		var wanted, lacking bool
		for _, t := range thresholds {
			if t.met(sizes) {
				wanted = true
				lacking = lacking || !t.gives(c)
			}
		}
		enough, tooFew := v.movement(c)
		c.due = wanted && !tooFew && (enough || lacking)
		if c.due && enough {
			unconfirmed = append(unconfirmed, c.ID)
		}
	}
	return unconfirmed
}

// Confirm keeps a proposed cell as it was if some sum or difference of its releases would then be a few rows.
func (v *Survey) Confirm(id int64, n Novelty) {
	c := v.cells[id]
	sameCount := n.Aspect == Identity && !c.now[v.rows].Any
	c.due = c.due && (sameCount || n.Moved >= v.most || !n.Any && n.Least >= v.least)
}

// Renew makes the next edition, unless nothing is to change. It returns the cells
// that take their values from the rows as they are now, and those that lose theirs.
func (v *Survey) Renew(keeper string, now time.Time) (renewed, withdrawn []int64) {
	cells, thresholds := v.sorted(), v.allThresholds()
	totals := v.totals(cells)
	v.holdBack(totals)
	next := Edition{v.Number + 1, keeper}
	for _, under := range totals {
		if slices.ContainsFunc(under, func(c *surveyed) bool { return c.due }) {
			v.noteSizes(under, next.Number)
		}
	}
	for _, c := range cells {
		sizes := c.sizesNow()
		if c.due {
			c.Made, c.Hash, c.Withdrawn = max(now.Unix(), 1), c.hash, false
			c.Sizes, c.Measures = sizes, len(v.Measures)
			renewed = append(renewed, c.ID)
			continue
		}
		// To drop a cell for the loss of a few rows would reveal them.
		enough, _ := v.movement(c)
		small := !slices.ContainsFunc(thresholds, func(t threshold) bool { return t.met(sizes) })
		if c.Made != 0 && !c.Withdrawn && small && (enough || sizes[v.rows] == 0) {
			c.Withdrawn = true
			withdrawn = append(withdrawn, c.ID)
		}
	}
	if len(renewed)+len(withdrawn) > 0 {
		v.Edition = next
	}
	return renewed, withdrawn
}

// Cells returns those of which something must be remembered.
func (v *Survey) Cells() (cells []Cell) {
	for _, c := range v.sorted() {
		if c.Made != 0 || len(c.Past) > 0 {
			cells = append(cells, c.Cell)
		}
	}
	return cells
}

// Shown returns the cells that one of the series' rules gives.
func (v *Survey) Shown(r Rule) (s Shown) {
	cells, t := v.sorted(), v.threshold(r)
	dropped := v.dropped(v.totals(cells), t)
	for _, c := range cells {
		if c.Made != 0 && !c.Withdrawn && t.met(c.sizesNow()) && t.exceeds(c) {
			s.Outdated = true
		}
		if !t.gives(c) || dropped[c] {
			continue
		}
		s.IDs = append(s.IDs, c.ID)
		if made := time.Unix(c.Made, 0); s.Oldest.IsZero() || made.Before(s.Oldest) {
			s.Oldest = made
		}
	}
	return s
}
