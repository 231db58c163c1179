package stream

import (
	"context"
	"reflect"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
)

// Create starts a standing query, once it has been tried and stored.
func (g *registry) Create(ctx context.Context, d Definition) (Status, error) {
	h, to := g.home, d.Destination
	if pki.CheckName(d.Name) != nil {
		return Status{}, fault.New(fault.Invalid, "%.80q cannot name a standing query", d.Name).Fix("Use letters, digits, dots, hyphens and underscores.")
	}
	if err := to.Check(h.Mesh.Self().Level); err != nil {
		return Status{}, err
	}
	ctx, done, err := h.life.Begin(ctx)
	if err != nil {
		return Status{}, err
	}
	defer done()
	draft, err := h.draft(ctx, d.Request, exchange.Bearer{}, compile.Options{})
	if err != nil {
		return Status{}, err
	}
	if err := h.checkSink(to, &draft.spec, draft.provenance); err != nil {
		return Status{}, err
	}
	if slices.ContainsFunc(draft.Plan.Stages[0].Sources, func(from plan.Source) bool { return sqltree.Same(from.Feed.Stream, d.Stream) }) {
		return Status{}, fault.New(fault.Invalid, "the query would read its own results from stream %s", d.Stream).Fix("Write them to another.")
	}

	g.changing.Lock()
	defer g.changing.Unlock()
	old, count := g.find(d.Name)
	switch {
	case old != nil && !d.Replace:
		err = fault.New(fault.Invalid, "there is already a standing query %s", d.Name).Fix("Add --replace to change it, or choose another name.")
	case old != nil:
		old.stop()
		<-old.stopped
		if err = h.replace(d, draft); err != nil {
			g.launch(old.Definition)
		}
	case count >= maxStanding:
		err = fault.New(fault.Failed, "node %s already has %d standing queries", h.name(), maxStanding).Fix("Drop one, or create this one at another node.")
	default:
		err = h.store(d, draft)
	}
	if err != nil {
		return Status{}, err
	}
	g.launch(d)
	return Status{Name: d.Name, SQL: d.SQL, Into: to.String(), State: "running"}, nil
}

// checkSink returns why a destination cannot take a query's results, if it cannot.
func (h *home) checkSink(to sink.Destination, s *spec, provenance exchange.Provenance) error {
	outlet := h.sinks.Open(to, s.ID)
	defer outlet.Close()
	return outlet.Admit(s.Plan.Columns, provenance)
}

// store writes the file of a query that begins now.
func (h *home) store(d Definition, draft *draft) error {
	start, err := draft.begin(h, draft.present())
	if err != nil {
		return err
	}
	return h.save(&record{Name: d.Name, Destination: d.Destination, Spec: draft.spec, Start: start})
}

func (h *home) save(rec *record) error { return h.Folder.Checkpoints().Save(rec.Name, rec) }

// replace writes the file of a query that goes on where a stopped one has left off.
func (h *home) replace(d Definition, draft *draft) error {
	old, err := h.load(d.Name)
	if err != nil || old.old != nil {
		return h.store(d, draft)
	}
	stopped, err := h.lastProgress(old)
	next := &record{Name: d.Name, Destination: d.Destination}
	repeats := d.FromStart && d.Stream != "" && sqltree.Same(d.Stream, old.Destination.Stream) && stopped.Results > 0
	switch {
	case err != nil:
		// To replace a query whose state is damaged is how it is mended.
		next.Start, err = draft.begin(h, draft.present())
		next.Spec = draft.spec
	case (!d.FromStart || repeats) && reflect.DeepEqual(wireCopy(draft.Plan), old.Spec.Plan):
		// Only its flags or its destination change, so it keeps its state, and the label of that.
		next.Spec, next.Start = old.Spec, old.Start
		next.Spec.Request = d.Request
		err = h.checkSink(d.Destination, &next.Spec, stopped.Provenance)
	case repeats:
		// Nor can the old ones make way, since they may reach further back than the sources' logs.
		err = fault.New(fault.Invalid, "stream %s has the earlier results of %s, so --from start would give it those times twice", d.Stream, d.Name).
			Fix("Leave out --from start, or write to a new stream.")
	default:
		next.Start, err = draft.succeed(h, &old.Spec, stopped)
		next.Spec = draft.spec
	}
	if err == nil {
		err = h.save(next)
	}
	if err != nil {
		return err
	}
	if next.Spec.Edition != old.Spec.Edition {
		h.discard(old.Spec.Edition)
	}
	if next.Spec.ID != old.Spec.ID || !sqltree.Same(d.Stream, old.Destination.Stream) {
		h.sinks.Forget(old.Destination, old.Spec.ID)
	}
	return nil
}

// wireCopy returns a plan as it is when it has been stored and read.
func wireCopy(c *compile.Compiled) (stored *compile.Compiled) {
	if data, err := wire.Marshal(c); err != nil || wire.Unmarshal(data, &stored) != nil {
		return nil
	}
	return stored
}

// lastProgress returns how far a stopped query's results have got.
func (h *home) lastProgress(rec *record) (progress, error) {
	space, at, err := h.saved(rec, func() {})
	if err != nil {
		return at, err
	}
	space.Close()
	return h.written(rec, at)
}
