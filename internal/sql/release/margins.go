package release

import (
	"cmp"
	"fmt"
	"slices"
)

// This file is complementary suppression. Where a member can total the rows by some
// of the by columns, that total less the released cells is the remainder: the cells
// that are dropped, and the changes that are not released yet. It must be nothing, or large.

// pastEditions is how many earlier sizes of a cell are remembered.
const pastEditions = 16

// totals returns the cells under each total that a member can take.
func (v *Survey) totals(cells []*surveyed) (totals [][]*surveyed) {
	by := v.series.by()
	for _, margin := range v.series.Margins {
		places := map[string]int{}
		for _, c := range cells {
			var key []byte
			for _, column := range margin {
				key = fmt.Append(key, c.Key[slices.Index(by, column)], ",")
			}
			at, found := places[string(key)]
			if !found {
				at = len(totals)
				totals = append(totals, nil)
				places[string(key)] = at
			}
			totals[at] = append(totals[at], c)
		}
	}
	return totals
}

func few(n, threshold int64) bool { return 0 < n && n < threshold }

// drift adds up changes in the sizes of cells.
type drift struct{ gained, lost int64 }

func (d *drift) add(change int64) {
	d.gained += max(change, 0)
	d.lost += max(-change, 0)
}

// rows is the fewest that can explain it, since one can have moved from cell to cell.
func (d drift) rows() int64 { return max(d.gained, d.lost) }

// holdBack keeps due cells as they were, until no total exposes a small remainder.
func (v *Survey) holdBack(totals [][]*surveyed) {
	thresholds := v.allThresholds()
	for again := true; again; {
		again = false
		for _, under := range totals {
			due := slices.DeleteFunc(slices.Clone(under), func(c *surveyed) bool { return !c.due })
			if len(due) == 0 || !v.exposes(under, thresholds) {
				continue
			}
			smallest := slices.MinFunc(due, func(a, b *surveyed) int { return cmp.Compare(a.now[v.rows].Size, b.now[v.rows].Size) })
			smallest.due, smallest.held = false, true
			again = true
		}
	}
}

// exposes reports whether to release the due cells under a total would leave a small
// remainder, or one that differs by little from that of an earlier edition.
func (v *Survey) exposes(under []*surveyed, thresholds []threshold) bool {
	drifts, exposed := v.drifts(under)
	remainders := append(v.remainders(under, thresholds), drifts...)
	// A few people can have many rows, so only a whole cell that is held back is sure to cover them.
	if v.series.unit() != "" && slices.Max(remainders) > 0 && !slices.ContainsFunc(under, func(c *surveyed) bool { return c.held }) {
		return true
	}
	return slices.ContainsFunc(slices.Concat(remainders, exposed), func(n int64) bool { return few(n, v.most) })
}

// remainders counts the rows under a total that each rule would leave out of each of its counts.
func (v *Survey) remainders(under []*surveyed, thresholds []threshold) (all []int64) {
	for _, t := range thresholds {
		for _, track := range v.counted(t) {
			var d drift
			for _, c := range under {
				switch {
				case c.due && t.met(c.sizesNow()):
				case !c.due && t.gives(c):
					d.add(c.now[track].Size - c.Sizes[track])
				default:
					d.add(c.now[track].Size)
				}
			}
			all = append(all, d.rows())
		}
	}
	return all
}

// drifts counts, for each past edition, the rows by which the cells that are not due have changed
// since. exposed has what else the totals give away: those cells' rows, and each change together with that
// of the due cells that the edition did not release.
func (v *Survey) drifts(under []*surveyed) (all, exposed []int64) {
	var editions []uint64
	var others int64
	for _, c := range under {
		if !c.due {
			others += c.now[v.rows].Size
		}
		for _, past := range c.Past {
			if !slices.Contains(editions, past.Edition) {
				editions = append(editions, past.Edition)
			}
		}
	}
	exposed = []int64{others}
	slices.Sort(editions)
	for _, edition := range editions[max(len(editions)-pastEditions, 0):] {
		var undue, unknown drift
		for _, c := range under {
			past := c.at(edition)
			change := c.now[v.rows].Size - past.Rows
			if !c.due {
				undue.add(change)
			}
			if !c.due || !past.Released || past.Edition != edition {
				unknown.add(change)
			}
		}
		all = append(all, undue.rows())
		exposed = append(exposed, unknown.rows())
	}
	return all, exposed
}

// counted returns the tracks of the rows, and of the values in each of a rule's columns.
func (v *Survey) counted(t threshold) []int {
	tracks := []int{v.rows}
	for _, i := range t.tracks {
		tracks = append(tracks, slices.Index(v.Tracks, Track{Aspect: Presence, Column: v.Tracks[i].Column}))
	}
	return tracks
}

// at returns the last that is known of a cell by an edition.
func (c *surveyed) at(edition uint64) (last PastSize) {
	for _, past := range c.Past {
		if past.Edition <= edition {
			last = past
		}
	}
	return last
}

// noteSizes remembers the true sizes of the cells under a total, and forgets a cell that has long been empty.
func (v *Survey) noteSizes(under []*surveyed, edition uint64) {
	for _, c := range under {
		if len(c.Past) == 0 || c.Past[len(c.Past)-1].Edition != edition {
			c.Past = append(slices.Clone(c.Past[max(len(c.Past)+1-pastEditions, 0):]), PastSize{edition, c.now[v.rows].Size, c.due})
		}
		if !slices.ContainsFunc(c.Past, func(p PastSize) bool { return p.Rows > 0 }) {
			c.Past = nil
		}
	}
}

// dropped returns the stored cells to leave out while rows that came since make a
// remainder small. It goes by the total and the cells alone, so it tells nothing new.
func (v *Survey) dropped(totals [][]*surveyed, t threshold) map[*surveyed]bool {
	dropped, tracks := map[*surveyed]bool{}, v.counted(t)
	for again := true; again; {
		again = false
		for _, under := range totals {
			shown := slices.DeleteFunc(slices.Clone(under), func(c *surveyed) bool { return !t.gives(c) || dropped[c] })
			small := func(track int) bool {
				var n int64
				for _, c := range under {
					n += c.now[track].Size
				}
				for _, c := range shown {
					n -= c.Sizes[track]
				}
				return few(n, t.least)
			}
			if len(shown) > 0 && slices.ContainsFunc(tracks, small) {
				dropped[slices.MinFunc(shown, func(a, b *surveyed) int { return cmp.Compare(a.Sizes[v.rows], b.Sizes[v.rows]) })] = true
				again = true
			}
		}
	}
	return dropped
}
