package sink

import (
	"math"
	"math/rand/v2"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
)

const (
	// batchBytes is about the most in one of a stream's atomic batches.
	batchBytes = ingest.MaxAppend * 3 / 4
	// slabBytes is about the most JSON that shares an allocation.
	slabBytes = 64 << 10
)

// tag is what a stream stores with each batch of a query's results.
//
// A step that is too large for one batch keeps the progress of the step before until its last
// batch. If it is cut short it is therefore taken again, and the tag says what to undo.
type tag struct {
	// Progress is the query's own. At and Rows stand in for it in a tag of the log's first format.
	Progress []byte `msgpack:",omitempty"`
	At, Rows int64  `msgpack:",omitempty"`
	// Whole says that some step has been stored whole.
	Whole bool `msgpack:",omitempty"`
	// Undo is the group of the unfinished step's results that have none of their own.
	Undo uint64 `msgpack:",omitempty"`
	// Redo is the last instant of the others. From then on, a group up to that instant replaces what the stream has of it.
	Redo *int64 `msgpack:",omitempty"`
}

func readTag(target *ingest.Stream, id string) (t tag, found bool, err error) {
	stored, found := target.Written(id)
	if len(stored.Data) == 0 {
		return tag{At: stored.At, Rows: stored.Rows, Whole: found}, found, nil
	}
	if err := wire.Unmarshal(stored.Data, &t); err != nil {
		return t, false, fault.New(fault.Failed, "cannot read how far the query had written to its stream: %v", err).Fix("Drop the query, and create it again.")
	}
	return t, t.Whole, nil
}

// revisionID names one revision of a group.
type revisionID struct {
	group    uint64
	revision int64
}

// stepper turns steps into a stream's batches.
type stepper struct {
	// most is the size at which a batch is full. Beside its JSON, each result counts as rowBytes.
	most, rowBytes int
	// tag is that of the last batch, and last the group of the last result.
	tag  tag
	last revisionID
	// redo is the Redo of the tag that it began with.
	redo *int64
}

// resume goes on from a stored tag.
func (s *stepper) resume(t tag) { s.tag, s.redo, s.last = t, t.Redo, revisionID{} }

// put gives store the batches of a step, each with its size.
func (s *stepper) put(results []plan.Result, objects render.Objects, progress func() []byte, store func(ingest.Results, int) error) error {
	starts, replace := s.replacements(results)
	if s.tag.Undo != 0 {
		replace = append(replace, s.tag.Undo)
	}
	batch, undo := ingest.Results{Replace: replace}, uint64(0)
	var slab []byte
	var size int
	for i, r := range results {
		id := groupOf(r).group
		if r.Row == nil || i < starts[id] {
			continue
		}
		if size+s.rowBytes*len(batch.Events) >= s.most {
			if undo == 0 {
				undo = math.MaxUint64 - rand.Uint64N(1<<48)
			}
			if err := s.send(batch, s.unfinished(batch, undo, results), size, store); err != nil {
				return err
			}
			batch, size = ingest.Results{}, 0
		}
		if len(slab) >= slabBytes {
			slab = make([]byte, 0, slabBytes+slabBytes/8)
		}
		start := len(slab)
		slab = objects.Append(slab, r.Row, nil)
		size += len(slab) - start
		batch.Events, batch.Groups = append(batch.Events, slab[start:]), append(batch.Groups, id)
	}
	return s.send(batch, tag{Progress: progress(), Whole: true, Redo: s.redo}, size, store)
}

// unfinished makes a batch one that can be undone, and returns its tag.
func (s *stepper) unfinished(batch ingest.Results, undo uint64, step []plan.Result) tag {
	for i, id := range batch.Groups {
		if id == 0 {
			batch.Groups[i] = undo
		}
	}
	t := s.tag
	t.Undo = undo
	for _, r := range step {
		if t.Redo == nil || r.At > *t.Redo {
			t.Redo = new(r.At)
		}
	}
	return t
}

func (s *stepper) send(batch ingest.Results, t tag, size int, store func(ingest.Results, int) error) (err error) {
	s.tag = t
	batch.Tag, err = wire.Marshal(t)
	if err != nil {
		return err
	}
	return store(batch, size)
}

// replacements returns the groups that a step replaces, and where in it the last revision of each starts.
func (s *stepper) replacements(results []plan.Result) (starts map[uint64]int, groups []uint64) {
	for i, r := range results {
		id, before := groupOf(r), s.last
		s.last = id
		redone := s.redo != nil && r.At <= *s.redo
		if id.group == 0 || r.Row != nil && (id == before || id.revision == 0 && !redone) {
			continue
		}
		if starts == nil {
			starts = map[uint64]int{}
		}
		if _, again := starts[id.group]; !again {
			groups = append(groups, id.group)
		}
		starts[id.group] = i
	}
	return starts, groups
}

func groupOf(r plan.Result) revisionID {
	if r.Group == nil {
		return revisionID{}
	}
	return revisionID{r.Group.ID, r.Group.Revision}
}
