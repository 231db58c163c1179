package stream

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/circuit"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
)

// Request is a continuous query as a user asks it.
type Request struct {
	SQL string
	// FromStart runs it over the retained events first.
	FromStart bool
	// AllowPartial lets results go on without a joined table's unreachable shards, and under Final without a source.
	AllowPartial bool
	// Final waits for every source, and leaves late events out, so that no result is revised.
	Final bool
}

// spec is a query as it was made. It never changes, and is stored for a standing one.
type spec struct {
	// ID names it to its sink, and stays when it is replaced. Edition names its state, and does not.
	ID, Edition string
	Request
	Created time.Time
	Plan    *compile.Compiled
	// Since has for each source the time from which the events that were already there are read.
	Since []int64
}

// progress is where a query stands between two steps, apart from its state. It is stored with that,
// and with each batch of results that goes to a stream.
type progress struct {
	Edition string
	// Puts counts the steps that gave results, and Passes the revisions.
	Puts, Passes int64 `msgpack:",omitempty"`
	Circuit      circuit.Progress
	// Shards has those of each source.
	Shards [][]shard
	// Provenance is that of all that the state and the frontier derive from.
	Provenance exchange.Provenance
	// The counts are of the events that were read, left out at their sources as late, dropped
	// unread, and failed on by an expression, and of the rows that were emitted.
	Events, Late, Lost, Failed, Results int64 `msgpack:",omitempty"`
	// Passed counts the results that the sink could never take, as of the last checkpoint.
	Passed int64 `msgpack:",omitempty"`

	Handover handover `msgpack:",omitempty"`
}

// draft is a query that has been compiled and tried, and whose sources have said where they are.
type draft struct {
	spec
	bearer     exchange.Bearer
	admission  compile.Admission
	provenance exchange.Provenance
	// heard has the reachable shards of each source.
	heard [][]push.Progress
}

// draft does all that can refuse a request.
func (h *home) draft(ctx context.Context, req Request, bearer exchange.Bearer, o compile.Options) (*draft, error) {
	o.Final = req.Final
	compiled, err := h.compiler.Compile(ctx, req.SQL, bearer, o)
	if err != nil {
		return nil, err
	}
	id := rand.Text()[:16]
	d := &draft{spec: spec{ID: id, Edition: id, Request: req, Created: time.Now(), Plan: compiled}, bearer: bearer}
	if d.admission, err = h.compiler.Admit(ctx, compiled, bearer); err != nil {
		return nil, err
	}
	if d.provenance, err = h.tryTables(ctx, &d.spec, bearer, d.admission.Provenance); err != nil {
		return nil, err
	}
	for i, shards := range d.admission.Sources {
		heard, provenance, err := h.hub.Probe(ctx, d.request(i, newShards(shards.Nodes), d.admission, bearer))
		if err != nil {
			return nil, err
		}
		d.heard, d.provenance = append(d.heard, heard), d.provenance.Join(provenance)
	}
	return d, nil
}

// request returns what subscribes to one of the query's feeds from some shards on.
func (s *spec) request(source int, shards []shard, admitted compile.Admission, bearer exchange.Bearer) push.Request {
	r := push.Request{
		Feed: &s.Plan.Stages[0].Sources[source].Feed, Bearer: bearer, Created: s.Created, Since: plan.Dawn,
		Blind: admitted.Sources[source].Blind, Withheld: admitted.Sources[source].Withheld, Label: admitted.Provenance.Label,
		Timed: slices.ContainsFunc(s.Plan.Stages, func(stage plan.Stage) bool { return stage.Mode != plan.EachEvent }),
	}
	if source < len(s.Since) {
		r.Since = s.Since[source]
	}
	for _, sh := range shards {
		r.Cursors = append(r.Cursors, sh.Cursor)
	}
	return r
}

// present returns the time that the foremost source has reached, or plan.Dawn if none has had an event.
func (d *draft) present() int64 {
	now := int64(plan.Dawn)
	for _, heard := range slices.Concat(d.heard...) {
		frontier, _ := plan.Frontier([]plan.Watermark{watermarkOf(heard, time.Now())}, 0, plan.Never)
		now = max(now, frontier)
	}
	return now
}

// begin returns the progress with which the query gives its results from a frontier on, and settles its Since.
func (d *draft) begin(h *home, frontier int64) (p progress, err error) {
	if d.FromStart {
		frontier = plan.Dawn
	}
	p = progress{Edition: d.Edition, Provenance: d.provenance}
	if p.Circuit, d.Since, err = circuit.Begin(&d.Plan.Query, frontier, h.findZone); err != nil {
		return p, err
	}
	for i, source := range d.admission.Sources {
		if d.FromStart {
			d.Since[i] = plan.Dawn
		}
		shards := newShards(source.Nodes)
		for j := range shards {
			shards[j].Latest = frontier
		}
		for _, heard := range d.heard[i] {
			sh := findShard(shards, heard.Node)
			sh.Cursor, sh.Hole = heard.Cursor, heard.Begins
		}
		p.Shards = append(p.Shards, shards)
	}
	return p, nil
}

// succeed is begin for a query that takes the place of another, from the very point at which that stopped.
func (d *draft) succeed(h *home, old *spec, stopped progress) (progress, error) {
	d.ID = old.ID
	frontier := stopped.Circuit.Frontier(&old.Plan.Query)
	if d.Plan.Stages[len(d.Plan.Stages)-1].Mode == plan.Closing {
		var err error
		if frontier, err = circuit.Handover(stopped.Circuit, &old.Plan.Query, h.findZone); err != nil {
			return progress{}, err
		}
	}
	if frontier == plan.Dawn {
		frontier = d.present()
	}
	p, err := d.begin(h, frontier)
	if err != nil || d.FromStart {
		return p, err
	}
	p.Circuit.Inherit(&d.Plan.Query, stopped.Circuit, &old.Plan.Query)
	for i, source := range d.Plan.Stages[0].Sources {
		from := slices.IndexFunc(old.Plan.Stages[0].Sources, func(o plan.Source) bool { return sqltree.Same(o.Feed.Stream, source.Feed.Stream) })
		for j := 0; from >= 0 && j < len(p.Shards[i]); j++ {
			sh := &p.Shards[i][j]
			switch read := findShard(stopped.Shards[from], sh.Node); {
			case read == nil || read.Log == 0:
			case sh.Log == 0:
				sh.Log, sh.Fresh = read.Log, max(read.Next, read.Fresh)
			case sh.Log == read.Log:
				sh.Fresh = max(read.Next, read.Fresh)
			}
		}
	}
	return p, nil
}
