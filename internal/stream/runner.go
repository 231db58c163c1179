package stream

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/circuit"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
	"github.com/edged/edged/internal/stream/statedb"
)

const (
	// slice is about the longest that a runner works before it lets others.
	slice = 20 * time.Millisecond
	// roundRows are taken from the sources before time is advanced, if so many are waiting.
	roundRows = 1 << 14
	// again is the wait of a runner that has more to do.
	again time.Duration = -1
)

// owner is whoever runs a runner: a terminal, or the node for a standing query.
type owner interface {
	// wake asks for a turn. It may be called from any goroutine, and never blocks.
	wake()
	// block calls f, which may wait for the network, the disk or a reader.
	block(f func())
	warn(warning string)
	// rest is called between steps, when the state and the progress agree and could be stored.
	rest() error
}

// runner is a continuous query at its home. One goroutine uses it at a time, and after an error it can only be closed.
type runner struct {
	*home
	*spec
	progress
	ctx    context.Context
	owner  owner
	bearer exchange.Bearer
	sink   sink.Sink
	// toTerminal and toStream say what kind of sink that is.
	toTerminal, toStream bool
	board                *board

	space   *statedb.Stored
	scratch scratch
	circuit *circuit.Circuit
	inflow  inflow
	pacer   pacer
	reviser reviser
	laggard laggard
	notices notices

	// readmit says that the cluster's tables or labels have changed. Any goroutine may set it.
	readmit atomic.Bool
	// urgent says that a replay from the last checkpoint would not come to the present state.
	urgent  bool
	savedAt time.Time
}

// open builds the circuit over the runner's space and progress.
func (r *runner) open() (err error) {
	r.scratch.db = r.states
	r.circuit, err = circuit.New(&r.Plan.Query, &r.Circuit, circuit.Env{
		Eval: r.Engine.Evaluator(), Space: r.space.Space, Scratch: r.scratch.open, Spill: r.scratch.spill,
		Fail: r.failed, Table: r.table, Ask: r.ask, Zone: r.Plan.Zone, FindZone: r.findZone,
		Missing: r.missing, Cut: r.cut, Final: r.Final, Salt: xxhash.Sum64String(r.ID),
		Serials: !r.toTerminal && !r.toStream, MaxResult: int(min(r.Memory/stateShare, math.MaxInt32)),
	})
	if err != nil {
		return err
	}
	r.pacer = pacer{patient: r.Final && !r.AllowPartial, strict: r.Final, closes: r.circuit.Closes(), busy: time.Now()}
	r.readmit.Store(true)
	return r.sink.Admit(r.Plan.Columns, r.Provenance)
}

func (r *runner) close() {
	r.inflow.close()
	r.scratch.close()
	r.space.Close()
}

// turn does some of what there is to do. It returns how long it may wait for the next, if nothing wakes it: 0 for ever.
func (r *runner) turn() (wait time.Duration, err error) {
	for began := time.Now(); ; {
		r.board.working()
		took, wait, err := r.round()
		if errors.Is(err, circuit.ErrTooLarge) {
			err = fault.New(fault.Failed, "the query's result at one instant has outgrown its share of memory_limit on node %s", r.name()).
				Fix("Select fewer rows, as with a GROUP BY, a LIMIT or a shorter window, or raise memory_limit.")
		}
		if err != nil {
			return 0, err
		}
		r.board.show(r, took)
		if !took {
			return sooner(wait, r.notices.tell(r)), nil
		}
		if time.Since(began) > slice {
			r.notices.tell(r)
			return again, nil
		}
	}
}

// round takes in what has come, and gives the results that it leads to. It reports whether more may have come.
func (r *runner) round() (took bool, wait time.Duration, err error) {
	if r.readmit.Swap(false) {
		if err := r.admit(); err != nil {
			return false, 0, err
		}
	}
	if took, err = r.take(); err != nil {
		return false, 0, err
	}
	if r.circuit.Timed() {
		if wait, err = r.advance(); err != nil {
			return false, 0, err
		}
		untilRevision, err := r.revise()
		if err != nil {
			return false, 0, err
		}
		wait = sooner(sooner(wait, untilRevision), r.laggard.review(r))
	}
	return took, wait, r.owner.rest()
}

// advance gives all the results that the sources' watermarks have settled, and asks for the watermark that the next needs.
func (r *runner) advance() (wait time.Duration, err error) {
	for {
		want := r.circuit.Wants()
		p := r.pacer.pace(&r.progress, want, time.Now())
		results, more, err := r.circuit.Advance(p.frontier)
		if err == nil {
			err = r.put(results)
		}
		if err != nil {
			return 0, err
		}
		if p.ask {
			r.inflow.want(plan.Dawn)
		}
		if !more && r.circuit.Wants() == want {
			r.inflow.want(want)
			return p.wait, nil
		}
		if err := cmp.Or(context.Cause(r.ctx), r.owner.rest()); err != nil {
			return 0, err
		}
	}
}

// put hands the sink a step's results. The progress must already tell of that step.
func (r *runner) put(results []plan.Result) (err error) {
	if r.Handover.Overlap != nil {
		results, err = r.trimOverlap(results)
	}
	if err != nil || len(results) == 0 {
		return err
	}
	r.Puts++
	r.urgent = r.urgent || r.toStream && r.circuit.Lags()
	r.Results += int64(len(results))
	r.board.show(r, true)
	r.owner.block(func() { err = r.sink.Put(r.ctx, results, r.Provenance, r.encode) })
	return err
}

func (p *progress) encode() []byte {
	data, _ := wire.Marshal(p) // it holds nothing that msgpack lacks
	return data
}

// derive notes that the query has taken in data of some provenance.
func (r *runner) derive(from exchange.Provenance) {
	if !from.Label.Public() || from.Released || slices.ContainsFunc(from.Tables, func(t string) bool { return !slices.Contains(r.Provenance.Tables, t) }) {
		r.Provenance = r.Provenance.Join(from)
	}
}
