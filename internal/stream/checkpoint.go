package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/stream/migrate"
	"github.com/edged/edged/internal/stream/sink"
	"github.com/edged/edged/internal/stream/statedb"
)

const (
	// statesFile holds the state and the progress of all standing queries.
	statesFile = "watches.db"
	// A query that has only read on is saved after so long, or so many events. The
	// sources' logs stand in for the rest, so these only have to be well within their retention.
	saveIdleAfter  = 10 * time.Minute
	saveIdleEvents = 1 << 18
)

// CheckState returns why a stopped node's standing queries would keep it from starting, if they would.
func CheckState(folder stored.Folder) error { return statedb.Check(folder.Path(statesFile)) }

// record is a standing query's file.
type record struct {
	Name        string
	Destination sink.Destination
	Spec        spec
	// Start is its progress until it has a checkpoint.
	Start progress
	// old is set if the file has version 1. There is then no plan and no progress yet.
	old *migrate.Old
}

func (r *record) definition() Definition {
	return Definition{Name: r.Name, Request: r.Spec.Request, Destination: r.Destination}
}

// fits reports whether some progress is that of the query.
func (s *spec) fits(p *progress) bool {
	return s.Plan != nil && len(s.Plan.Stages) > 0 && p.Edition == s.Edition && len(p.Circuit.Stages) == len(s.Plan.Stages) &&
		len(p.Shards) == len(s.Plan.Stages[0].Sources) && len(s.Since) == len(p.Shards)
}

func (h *home) load(name string) (*record, error) {
	rec := &record{}
	file, err := h.Folder.Checkpoints().Load(name)
	if err == nil && file.Version == 1 {
		rec, err = recordOf(file.Content)
	} else if err == nil {
		err = file.Decode(rec)
	}
	if err == nil && rec.old == nil && !rec.Spec.fits(&rec.Start) {
		err = fault.New(fault.Failed, "the file of standing query %s is damaged", name)
	}
	if err != nil && !errors.Is(err, stored.ErrNewer) {
		err = fault.From(err).Fix("Drop it with `edged watch drop %s`, and create it again.", name)
	}
	return rec, err
}

// saved returns a query's state, and its progress as of that.
func (h *home) saved(rec *record, pressed func()) (*statedb.Stored, progress, error) {
	space, err := h.states.Space(rec.Spec.Edition, pressed)
	if err != nil || space.Record() == nil {
		return space, rec.Start, err
	}
	var p progress
	if wire.Unmarshal(space.Record(), &p) != nil || !rec.Spec.fits(&p) {
		space.Close()
		return nil, p, fault.New(fault.Failed, "the checkpoint of %s is damaged", rec.Name).Fix("Drop it with `edged watch drop %s`, and create it again.", rec.Name)
	}
	return space, p, nil
}

// restore gives the query a runner that stands where its checkpoint does, or its stream if that has got further.
func (w *standing) restore() error {
	rec, err := w.load(w.Name)
	if err == nil && rec.old != nil {
		err = w.migrate(rec)
	}
	if err != nil {
		return err
	}
	space, at, err := w.saved(rec, w.wake)
	if err != nil {
		return err
	}
	own := rec.Spec
	out := &outlet{w.sinks.Open(rec.Destination, own.ID), at.Passed}
	w.outlet.Store(out)
	w.runner = &runner{home: w.home, spec: &own, progress: at, ctx: w.ctx, owner: w, board: &w.board, space: space, sink: out, toStream: rec.Destination.Stream != ""}
	w.checkpoint.took(w.runner)
	if err := w.runner.open(); err != nil {
		return err
	}
	written, err := w.written(rec, at)
	if err == nil && written.Puts != at.Puts {
		err = w.runner.recover(written)
	}
	if err == nil && at.Handover.Pending {
		err = w.runner.answerPending()
	}
	return err
}

// written returns the progress that a query's stream has stored with its last results, or else a checkpoint's, if that is as far.
func (h *home) written(rec *record, saved progress) (p progress, err error) {
	tag, found, err := h.sinks.Written(rec.Destination, rec.Spec.ID)
	if err != nil || !found || len(tag.Data) == 0 {
		return saved, err
	}
	if err := wire.Unmarshal(tag.Data, &p); err != nil {
		return saved, fmt.Errorf("cannot read how far the results in stream %s have got: %w", rec.Destination.Stream, err)
	}
	// The tag may be of the query that this one has replaced.
	if !rec.Spec.fits(&p) || p.Puts <= saved.Puts {
		return saved, nil
	}
	return p, nil
}

// checkpointer decides when a standing query is saved.
type checkpointer struct {
	// The counts and the frontier are as of the last checkpoint.
	puts, events, frontier int64
}

func (c *checkpointer) took(r *runner) {
	*c = checkpointer{r.Puts, r.Events, r.Circuit.Frontier(&r.Plan.Query)}
	r.savedAt, r.urgent = time.Now(), false
}

// rest saves the query if it must be, or if the clock says that it is time and it has something to save.
func (c *checkpointer) rest(r *runner, due bool) error {
	pressed := r.space.Pressed()
	if due {
		if err := r.catchUp(); err != nil {
			return err
		}
		read := r.Events - c.events
		due = r.Puts != c.puts || r.space.Changed() || read >= saveIdleEvents || read > 0 && time.Since(r.savedAt) >= saveIdleAfter
	}
	if !due && !pressed && !r.urgent {
		return nil
	}
	err := c.save(r)
	if disk.Failed(err) && !errors.Is(err, errSink) && !pressed {
		// An alert must not stop for a full disk. A restart only has further to replay.
		r.owner.warn("a standing query goes on with no new checkpoint, as its disk is full or failing")
		r.urgent = false
		return nil
	}
	return err
}

func (c *checkpointer) saveIfMoved(r *runner) error {
	if *c == (checkpointer{r.Puts, r.Events, r.Circuit.Frontier(&r.Plan.Query)}) && !r.urgent && !r.space.Changed() {
		return nil
	}
	return c.save(r)
}

// errSink marks the failure of a sink that has lost results, which only a restart can give again.
var errSink = errors.New("the results were not stored")

func (c *checkpointer) save(r *runner) (err error) {
	r.owner.block(func() {
		// A checkpoint must not be past results that could still be lost.
		if err = r.sink.Sync(r.ctx); err != nil {
			err = errors.Join(err, errSink)
			return
		}
		r.Passed = r.sink.Trouble().Passed
		err = r.space.Save(r.encode())
	})
	if err == nil {
		c.took(r)
	}
	return err
}
