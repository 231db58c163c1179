package operator

import (
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/edged/edged/internal/sql/vector"
)

// maxTrials is the most statements that are spent on finding the bad rows of one instant.
const maxTrials = 2000

// rejects has why each row that is left out of a General node's inputs is, by the hash of its encoding.
//
// The sources try most expressions first. This is for the rest, such as an implicit cast or a table function's argument.
type rejects map[uint64]string

func (r rejects) lacks(hash uint64) bool {
	_, has := r[hash]
	return !has
}

// keeps returns what [Question.part] needs to leave them out.
func (r rejects) keeps() func(uint64) bool {
	if len(r) == 0 {
		return nil
	}
	return r.lacks
}

// count reports those of some changes that enter and are rejected, and at least so many.
func (r rejects) count(s *step, in []vector.Changes, least int64) {
	var count int64
	var why string
	var buf []byte
	for _, why = range r {
		break
	}
	for i := 0; i < len(in) && len(r) > 0; i++ {
		for row, diff := range in[i].Diff {
			buf = in[i].AppendRow(buf[:0], row)
			if cause, has := r[xxhash.Sum64(buf)]; has && diff > 0 {
				count, why = count+diff, cause
			}
		}
	}
	if count = max(count, least); count > 0 {
		s.Fail(count, func() string { return why })
	}
}

// within returns those that some relations still hold.
func (r rejects) within(inputs []*relation) rejects {
	held := rejects{}
	for i := 0; i < len(inputs) && len(r) > 0; i++ {
		for row := range inputs[i].rows.All() {
			if hash := xxhash.Sum64String(row); !r.lacks(hash) {
				held[hash] = r[hash]
			}
		}
	}
	return held
}

// part returns the question for the instants from one index up to another. Unless keep is nil, it has only the rows whose hashes that accepts.
func (q Question) part(from, to int, keep func(hash uint64) bool) Question {
	if from == 0 && to == len(q.Instants) && keep == nil {
		return q
	}
	part := Question{Instants: q.Instants[from:to]}
	for _, spans := range q.Inputs {
		part.Inputs = append(part.Inputs, Spans{spans.Types, func(yield func(vector.Batch, error) bool) {
			for b, err := range spans.Each {
				if err == nil {
					b = clip(b, int64(from), int64(to), keep)
				}
				if (err != nil || b.Rows > 0) && !yield(b, err) {
					return
				}
			}
		}})
	}
	return part
}

// clip is part for one batch of [Spans].
func clip(spans vector.Batch, from, to int64, keep func(hash uint64) bool) vector.Batch {
	width := len(spans.Columns) - 3
	own, first, end := vector.Batch{Columns: spans.Columns[:width]}, spans.Columns[width].Ints, spans.Columns[width+1].Ints
	var buf []byte
	spans = spans.Take(matching(spans.Rows, func(row int) bool {
		if first[row] >= to || end[row] <= from {
			return false
		}
		buf = own.AppendRow(buf[:0], row)
		return keep == nil || keep(xxhash.Sum64(buf))
	}))
	for _, bounds := range spans.Columns[width : width+2] {
		for row, at := range bounds.Ints {
			bounds.Ints[row] = min(max(at, from), to) - from
		}
	}
	return spans
}

// hashes lists those of a question's distinct rows, in order.
func (q Question) hashes() ([]uint64, error) {
	all := map[uint64]bool{}
	note := func(hash uint64) bool {
		all[hash] = true
		return false
	}
	for _, spans := range q.part(0, len(q.Instants), note).Inputs {
		for _, err := range spans.Each {
			if err != nil {
				return nil, err
			}
		}
	}
	return slices.Sorted(maps.Keys(all)), nil
}

// sifter finds by bisection the rows that make one instant fail even when they are alone in it.
type sifter struct {
	instant Question
	ask     func(Question) (Answer, error)
	trials  int
	found   rejects
}

// sift returns them, or none unless one fails just as the whole has. The failure may otherwise be that of an aggregate's value.
func (f *sifter) sift(hashes []uint64, whole *Failure) (rejects, error) {
	f.found = rejects{}
	if err := f.halve(hashes, whole); err != nil {
		return nil, err
	}
	if f.trials > maxTrials || !slices.Contains(slices.Collect(maps.Values(f.found)), whole.Why) {
		return nil, nil
	}
	return f.found, nil
}

// halve is given some rows that fail together.
func (f *sifter) halve(hashes []uint64, failure *Failure) error {
	if len(hashes) == 1 {
		f.found[hashes[0]] = failure.Why
		return nil
	}
	for half := range slices.Chunk(hashes, (len(hashes)+1)/2) {
		if f.trials++; f.trials > maxTrials {
			return nil
		}
		answer, err := f.ask(f.instant.part(0, 1, func(hash uint64) bool { return half[0] <= hash && hash <= half[len(half)-1] }))
		if err == nil && answer.Failure != nil && answer.Failure.Malformed {
			err = f.halve(half, answer.Failure)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
