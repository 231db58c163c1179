package index

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// Match is what a batch holds for one filter. Its lists are in ascending order, and may be shared.
type Match[T any] struct {
	Owner T
	// Kept are the rows that pass it.
	Kept []int32
	// Failed are rows on which a term has failed. Another term may yet reject them.
	Failed []int32
	// Err is the failure of one of its programs as a whole, and Slow says that one holds the others up.
	Err  error
	Slow bool
}

// search is the state of one call of Match. Its slices are kept for the next.
type search[T any] struct {
	matches []Match[T]
	entries []*Entry[T]
	// waiting are the probes that rows have reached, and whose values are not yet worked out.
	waiting []visit[T]
	found   []*edge[T]
}

type visit[T any] struct {
	probe *probe[T]
	rows  []int32
}

// Match returns a match for each filter that a batch concerns. The slice is good until the next call.
func (x *Index[T]) Match(b vector.Batch) []Match[T] {
	s := &x.search
	clear(s.matches)
	s.matches = s.matches[:0]
	if b.Rows > 0 {
		s.enter(&x.root, b, vector.All(b.Rows))
	}
	for len(s.waiting) > 0 {
		x.compute(b)
	}
	for _, e := range s.entries {
		e.match = 0
	}
	clear(s.entries)
	s.entries = s.entries[:0]
	return s.matches
}

func (s *search[T]) matchOf(e *Entry[T]) *Match[T] {
	if e.match == 0 {
		s.matches, s.entries = append(s.matches, Match[T]{Owner: e.owner}), append(s.entries, e)
		e.match = len(s.matches)
	}
	return &s.matches[e.match-1]
}

// enter takes rows as far from a node as they get with no program.
func (s *search[T]) enter(n *node[T], b vector.Batch, rows []int32) {
	for _, e := range n.entries {
		s.matchOf(e).Kept = rows
	}
	for _, p := range n.probes {
		if p.program == nil {
			s.route(p, b, rows, &b.Columns[p.column], rows)
		} else {
			s.waiting = append(s.waiting, visit[T]{p, rows})
		}
	}
}

// route sends rows along a probe's edges. places has where each one's value is in a vector.
func (s *search[T]) route(p *probe[T], b vector.Batch, rows []int32, values *vector.Vector, places []int32) {
	if p.only != nil {
		var kept []int32
		for i, place := range places {
			if p.only.holds(values, int(place)) {
				kept = append(kept, rows[i])
			}
		}
		if kept != nil {
			s.enter(&p.only.to, b, kept)
		}
		return
	}
	var taken []*edge[T]
	for i, place := range places {
		value := values.Value(int(place))
		s.found = p.table.lookUp(&value, s.found[:0])
		for _, e := range s.found {
			if e.rows == nil {
				taken = append(taken, e)
			}
			e.rows = append(e.rows, rows[i])
		}
	}
	for _, e := range taken {
		s.enter(&e.to, b, e.rows)
		e.rows = nil
	}
}

// compute works out the values that probes wait for, with one call for each pack, and routes their rows.
func (x *Index[T]) compute(b vector.Batch) {
	s := &x.search
	visits := s.waiting
	s.waiting = nil
	var packs []*pack
	for _, v := range visits {
		k := v.probe.program.pack
		if k.run.needs == nil {
			packs = append(packs, k)
		}
		k.run.needs = append(k.run.needs, v.rows)
	}
	for _, k := range packs {
		x.programs.evaluate(k, b)
	}
	for _, v := range visits {
		s.resume(v, b)
	}
	for _, k := range packs {
		if len(k.members) > 1 && (k.run.err != nil || k.run.slow) {
			x.programs.split(k)
		}
		k.run = run{}
	}
}

// resume goes on with a visit once its pack has been worked out.
func (s *search[T]) resume(v visit[T], b vector.Batch) {
	p := v.probe.program
	r, alone := &p.pack.run, len(p.pack.members) == 1
	switch {
	case r.err != nil && alone:
		v.probe.eachEntry(func(e *Entry[T]) { s.matchOf(e).Err = r.err })
		return
	case r.err != nil:
		s.waiting = append(s.waiting, v) // for half of the pack
		return
	case r.slow && alone:
		v.probe.eachEntry(func(e *Entry[T]) { s.matchOf(e).Slow = true })
	}
	places := v.rows
	if len(r.rows) < b.Rows {
		places = placesIn(r.rows, v.rows)
	}
	if r.failed != nil && len(r.failed[p.expr]) > 0 {
		s.fail(v, places, r.failed[p.expr])
	}
	s.route(v.probe, b, v.rows, &r.out.Columns[p.expr], places)
}

// fail gives the rows of a visit whose places have failed to all the entries beyond its probe.
func (s *search[T]) fail(v visit[T], places, failed []int32) {
	var rows []int32
	for i, place := range places {
		if _, found := slices.BinarySearch(failed, place); found {
			rows = append(rows, v.rows[i])
		}
	}
	if rows == nil {
		return
	}
	v.probe.eachEntry(func(e *Entry[T]) {
		m := s.matchOf(e)
		if m.Failed == nil {
			m.Failed = rows
		} else {
			m.Failed = slices.Concat(m.Failed, rows)
			slices.Sort(m.Failed)
		}
	})
}

// placesIn returns where each of some rows is in a list that has them all.
func placesIn(all, rows []int32) []int32 {
	places := make([]int32, len(rows))
	from := 0
	for i, row := range rows {
		if all[from] != row {
			ahead, _ := slices.BinarySearch(all[from:], row)
			from += ahead
		}
		places[i] = int32(from)
		from++
	}
	return places
}
