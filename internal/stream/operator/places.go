package operator

import (
	"cmp"
	"slices"
)

// A partition's rows are counted from 0 here, each copy by itself. Those from end(Offset) up to end(Limit) are in the result.

// placed is copies of a row that enter the result, or leave it. Its place is 0 unless the rank is Numbered.
type placed struct {
	entry
	place int64
}

// at returns the item of the row that has so many before it.
func (w *ranking) at(rows *page, before int64) item {
	for e := range w.bags.after(rows, before) {
		return e.item
	}
	return item{}
}

// tiesOf returns an item that is before all which sort like one, and another that is after them.
func tiesOf(it item) (first, last item) {
	sortKey, _ := splitKey(it)
	return itemOf(sortKey), itemOf(sortKey + "\xff")
}

// end returns how many rows have places up to a limit.
func (w *ranking) end(rows *page, limit int64) int64 {
	if limit <= 0 || limit >= rows.total || !w.Ties {
		return max(min(limit, rows.total), 0)
	}
	_, last := tiesOf(w.at(rows, limit-1))
	return w.bags.before(rows, last)
}

// note adds the rows from one up to another to the delta, with a sign.
func (w *ranking) note(rows *page, from, to, sign int64) {
	if from >= to {
		return
	}
	for e := range w.bags.after(rows, from) {
		count := min(e.count, to-from)
		w.delta = append(w.delta, placed{entry: entry{e.item, sign * count}})
		from += count
		if from >= to {
			return
		}
	}
}

// list is note for those of the rows that are in the result, with their places. With Ties, from must be the first of some.
func (w *ranking) list(rows *page, from, to, sign int64) {
	from, to = max(from, w.end(rows, w.Offset)), min(to, w.end(rows, w.Limit))
	if !w.Numbered {
		w.note(rows, from, to, sign)
		return
	}
	if !w.Ties && w.err == nil {
		w.err = checkSize(to-from, len(w.types))
	}
	if from >= to || w.err != nil {
		return
	}
	var tied string
	var place int64
	for e := range w.bags.after(rows, from) {
		if w.Ties {
			if sortKey, _ := splitKey(e.item); place == 0 || sortKey != tied {
				tied, place = sortKey, from+1
			}
			w.delta = append(w.delta, placed{entry{e.item, sign * e.count}, place})
		} else {
			for i := range min(e.count, to-from) {
				w.delta = append(w.delta, placed{entry{e.item, sign}, from + i + 1})
			}
		}
		from += max(e.count, 0)
		if from >= to {
			return
		}
	}
}

func (w *ranking) apply(rows *page, changes []entry) {
	for _, c := range changes {
		w.bags.add(rows, c.item, c.count)
	}
}

// renumber applies changes to a Numbered partition. The rows before the first keep their
// places, and so do those after the last if as many rows enter as leave.
func (w *ranking) renumber(rows *page, changes []entry) {
	byItem := func(a, b entry) int { return a.compare(b.item) }
	first := slices.MinFunc(changes, byItem).item
	if w.Ties {
		first, _ = tiesOf(first)
	}
	from, to := w.bags.before(rows, first), rows.total
	net := copies(changes)
	if net == 0 && from < w.Limit {
		_, last := tiesOf(slices.MaxFunc(changes, byItem).item)
		to = w.bags.before(rows, last)
	}
	w.list(rows, from, to, -1)
	w.apply(rows, changes)
	w.list(rows, from, to+net, 1)
}

// shift applies changes to a partition that is not Numbered. The result is the rows up to
// Limit less those up to Offset, and each of those changes only by the rows that cross its end.
func (w *ranking) shift(rows *page, changes []entry) {
	limit, offset := w.loosen(rows, changes, w.Limit, 1), w.loosen(rows, changes, min(w.Offset, w.Limit), -1)
	w.apply(rows, changes)
	w.tighten(rows, limit, w.Limit, 1)
	w.tighten(rows, offset, min(w.Offset, w.Limit), -1)
}

// loosen notes the changes that turn the rows up to a limit into those that will be before the last of them, and returns how many those are.
func (w *ranking) loosen(rows *page, changes []entry, limit, sign int64) (count int64) {
	if limit <= 0 {
		return 0
	}
	count = w.end(rows, limit)
	full := count < rows.total
	var last item
	if full {
		last = w.at(rows, count-1)
		before := w.bags.before(rows, last)
		w.delta = append(w.delta, placed{entry: entry{last, sign * (before - count)}})
		count = before
	}
	for _, c := range changes {
		if !full || c.compare(last) < 0 {
			w.delta = append(w.delta, placed{entry: entry{c.item, sign * c.count}})
			count += c.count
		}
	}
	return count
}

// tighten notes the changes that turn so many first rows into those up to a limit.
func (w *ranking) tighten(rows *page, count, limit, sign int64) {
	end := w.end(rows, limit)
	w.note(rows, count, end, sign)
	w.note(rows, end, count, -sign)
}

// trim drops the rows that are past the limit, which is for good if none can leave. The delta must be empty.
func (w *ranking) trim(p *partition) {
	end := w.end(&p.rows, w.Limit)
	w.note(&p.rows, end, p.rows.total, -1)
	for _, d := range w.delta {
		w.bags.add(&p.rows, d.item, d.count)
	}
	w.delta = w.delta[:0]
	if end >= w.Limit {
		p.cut, _ = splitKey(w.bags.edge(&p.rows, true))
	}
}

// flush consolidates the delta, and gives it in the partition's order.
func (w *ranking) flush(at int64) {
	delta := w.delta
	w.delta = w.delta[:0]
	slices.SortFunc(delta, func(a, b placed) int { return cmp.Or(a.compare(b.item), cmp.Compare(a.place, b.place)) })
	for i, d := range delta {
		if i+1 < len(delta) && delta[i+1].item == d.item && delta[i+1].place == d.place {
			delta[i+1].count += d.count
		} else if d.count != 0 && w.err == nil {
			w.put(d, at)
		}
	}
}

func (w *ranking) put(d placed, at int64) {
	out, width := &w.out, len(w.in.Columns)
	_, columns := splitKey(d.item)
	r := reader{rest: columns}
	for i := range width {
		addOrdered(&out.Columns[i], &r)
	}
	if w.Numbered {
		addInt(&out.Columns[width], d.place)
	}
	out.Rows++
	out.At, out.Diff = append(out.At, at), append(out.Diff, d.count)
	w.err = cmp.Or(r.end(), checkSize(int64(out.Rows), len(out.Columns)))
}
