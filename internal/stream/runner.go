package stream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/cql"
)

const (
	// pace is the least time between the starts of two steps, unless events have piled up.
	pace = 50 * time.Millisecond
	// lookEvery is how often a query looks for new shards and changed labels.
	lookEvery = time.Second
	// maxFailures is how many steps in a row may fail for no known passing cause.
	maxFailures = 3
)

// standpoint is where a query stands between two steps, apart from its state's rows. It is stored.
type standpoint struct {
	Request
	Created time.Time
	Query   *cql.Query
	// Frontier is the time behind which events are late, and Done the first instant that is not over.
	Frontier, Done int64
	// Provenance is that of all that the state and the frontier derive from.
	Provenance exchange.Provenance `msgpack:"Mark"`
	// Events, Late and Lost count those that were read, too late, and dropped unread.
	Events, Late, Lost, Results int64
}

// runner is a continuous query at its home. One goroutine uses it.
type runner struct {
	*Service
	standpoint
	// bearer is who watches, if that is not the node's owner.
	bearer exchange.Bearer
	sink   sink
	grid   cql.Grid
	// compiled is the query as the cluster's tables now have it. It gives only the shards, since the state is Query's.
	compiled *compiledQuery

	sources []*source
	answers chan answer
	asks    sync.WaitGroup
	// busy is when all sources were last quiet.
	busy time.Time

	state state
	// due is the next instant that the state has.
	due     int64
	emitter *cql.Emitter
	batching
	warned map[string]bool

	// urgent says that no result may go out before the next checkpoint.
	urgent bool
	// resting says that no step is half taken.
	resting bool
	// given is a frontier that the query had reached before it went back to its checkpoint.
	given int64
}

func (s *Service) newRunner(req Request, out sink) *runner {
	return &runner{
		Service: s, standpoint: standpoint{Request: req, Created: time.Now(), Frontier: cql.Dawn, Done: cql.Dawn}, sink: out,
		answers: make(chan answer), busy: time.Now(), batching: batching{batch: firstBatch}, given: cql.Dawn, resting: true, warned: map[string]bool{},
	}
}

// newWatcher returns a runner whose results go to whoever asked.
func (s *Service) newWatcher(req Request, bearer exchange.Bearer, out Output) *runner {
	r := s.newRunner(req, &terminal{out: out, door: s.Door, pass: s.Door.IssueFor(bearer)})
	r.bearer = bearer
	return r
}

func (r *runner) close() {
	for _, s := range r.sources {
		s.stopAsking()
	}
	r.asks.Wait()
	r.state.close()
}

func (r *runner) look(ctx context.Context) error {
	c, err := r.compiler.compile(ctx, r.SQL, r.bearer)
	if err == nil && c != r.compiled {
		r.compiled, r.Query = c, cmp.Or(r.Query, c.Query)
		r.follow(c.shards)
	}
	return err
}

// prepare compiles the query, and gives it an empty state unless one was restored.
func (r *runner) prepare(ctx context.Context) error {
	if err := r.look(ctx); err != nil {
		return err
	}
	zone, err := time.LoadLocation(r.Query.Zone())
	if err != nil {
		return err
	}
	r.grid = r.Query.Grid(zone)
	for i := len(r.state); i < len(r.Query.Sources); i++ {
		empty, err := r.runStatement(ctx, feedStatement(r.Query.Sources[i].Feed, nil, r.name(), r.bearer))
		if err != nil {
			return err
		}
		r.state = append(r.state, []*piece{empty.Piece})
	}
	r.Provenance.Label = r.Provenance.Label.Join(r.compiled.label)
	for _, s := range r.Query.Sources {
		if r.Provenance = r.Provenance.Join(exchange.Provenance{Tables: []string{s.Stream}}); s.Window.Percent > 0 {
			r.warnOnce(fmt.Sprintf("the results are sampled: they come from about %v%% of stream %s", s.Window.Percent, s.Stream))
		}
	}
	return nil
}

// begin prepares the query, and tries each of its statements.
func (r *runner) begin(ctx context.Context) error {
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if err := r.recall(ctx); err != nil {
		return err
	}
	_, err := r.survey(ctx, r.Done)
	return err
}

func (r *runner) warnOnce(warning string) {
	if !r.warned[warning] {
		r.warned[warning] = true
		r.sink.warn(warning)
	}
}

// outlook is what a step could do now.
type outlook struct {
	// target is the frontier that it would reach, and want the one that the next result needs.
	target, want int64
	// wait is how long it is until time alone moves the target, or 0.
	wait time.Duration
	// worth says that there is reason to take it, and piled that the reason is a source's backlog.
	worth, piled bool
}

func (r *runner) outlook() (o outlook) {
	var marks []cql.Watermark
	next := r.due
	for _, s := range r.sources {
		if !r.AllowPartial || s.problem == "" || time.Since(s.troubled) < partialAfter {
			marks = append(marks, s.watermark())
		}
		if s.unread() {
			next = min(next, r.grid.Earliest(max(s.Marked, r.Frontier)))
		}
	}
	if cql.AllQuiet(marks) {
		r.busy = time.Now()
	}
	o.want = max(r.grid.Needs(next), cql.Dawn+1)
	o.target, o.wait = cql.Frontier(marks, time.Since(r.busy), o.want)
	o.target = max(o.target, r.Frontier)
	o.piled = slices.ContainsFunc(r.sources, func(s *source) bool { return s.isRipe() && s.Marked < o.want })
	o.worth = o.piled || o.target >= o.want
	return o
}

// confirmed returns the outlook, having asked afresh each source that it takes for idle.
// Its link may have failed a moment ago, and its silence would then mean nothing.
// If no result is due, it also asks those that are read beside a full one. Their
// reports are old, so each would soon be full too, and cost a step of its own.
func (r *runner) confirmed(ctx context.Context) (outlook, error) {
	o := r.outlook()
	stale := func(s *source) bool {
		beside := o.target < o.want && s.unread() && !s.isFull() && s.Marked < o.target
		return s.report != nil && s.problem == "" && (s.report.Mark < o.target || beside)
	}
	if !o.worth || !slices.ContainsFunc(r.sources, stale) {
		return o, nil
	}
	err := r.poll(ctx, stale)
	then := r.outlook()
	then.target = min(then.target, o.target)
	then.worth = then.piled || then.target >= then.want
	return then, err
}

// run takes steps until ctx ends or the query fails.
func (r *runner) run(ctx context.Context) error {
	var stepped, looked time.Time
	for failures := 0; ; {
		if time.Since(looked) >= lookEvery {
			if err := r.look(ctx); err != nil {
				return err
			}
			looked = time.Now()
		}
		o, err := r.confirmed(ctx)
		if err != nil {
			return err
		}
		wait := min(cmp.Or(o.wait, lookEvery), lookEvery)
		if rest := pace - time.Since(stepped); o.worth && !o.piled && rest > 0 {
			wait = rest
		} else if o.worth {
			stepped = time.Now()
			fed, err := r.feed(ctx, o)
			if err == nil {
				if failures, err = 0, r.step(ctx, o, fed); err != nil {
					return err
				}
				continue
			}
			if kind := fault.From(err).Kind; kind != fault.Unreachable {
				if failures++; kind != fault.Failed || failures == maxFailures {
					return err
				}
			}
			// The sources will say what has become of them.
			sleep(ctx, retryAfter)
			if err := r.poll(ctx, (*source).unread); err != nil {
				return err
			}
			continue
		}
		if err := r.idle(ctx, o, wait); err != nil {
			return err
		}
	}
}

// idle waits for the sources, and takes all that they have to say by then.
func (r *runner) idle(ctx context.Context, o outlook, wait time.Duration) error {
	for _, s := range r.sources {
		r.ask(ctx, s, s.wait(o.want))
	}
	if err := r.sink.rest(r, o); err != nil {
		return err
	}
	for timeout := time.After(wait); ; timeout = time.After(0) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout:
			return nil
		case a := <-r.answers:
			if err := r.hear(a); err != nil {
				return err
			}
		}
	}
}

// step adds what was fed to the state, gives the results that the target settles, and trims.
func (r *runner) step(ctx context.Context, o outlook, fed state) error {
	for i, pieces := range fed {
		r.state[i] = append(r.state[i], pieces...)
	}
	for _, s := range r.sources {
		// Whether a source was waited for is not in its log, so a replay must be told.
		passed := s.Marked < o.target || s.Passed && s.Marked < r.given
		s.Passed, r.urgent = passed, r.urgent || passed != s.Passed
	}
	r.Frontier, r.resting = o.target, false
	if err := r.sink.rest(r, o); err != nil {
		return err
	}
	if err := r.settle(ctx, r.grid.Settled(o.target)); err != nil {
		return err
	}
	err := r.trim(ctx)
	r.resting = err == nil
	return err
}
