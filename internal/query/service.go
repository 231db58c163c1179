// Package query answers SQL across the cluster. Each node plays two parts.
//
// As coordinator of a query that is asked here, it binds and splits the text,
// plans it over a snapshot of the cluster, sends every site its fragments in one
// wave, and plans again if a site is lost or has changed.
//
// As a site of anyone's query, it runs each fragment when its inputs are in and
// sends the output, a piece, straight to the sites that read it. A site believes
// nothing that a plan says of labels: it derives them from what it reads.
package query

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/mesh"
)

const (
	// MaxSQL is the most bytes in a query.
	MaxSQL = 256 << 10
	// maxRuns is the most queries in which a node takes part at once.
	maxRuns = 64
	// maxAttempts bounds the plans made for one query.
	maxAttempts = 6
	// refreshTimeout bounds the wait for fresh adverts before a query is given up.
	refreshTimeout = 3 * time.Second
)

// Cluster is what a service needs of discovery.
type Cluster interface {
	Snapshot() discovery.Snapshot
	Refresh(ctx context.Context, names ...string) error
	Observe(peer, via string, bytes int64, elapsed time.Duration)
}

// Service is a node's part in queries. It is safe for concurrent use.
type Service struct {
	mesh    *mesh.Mesh
	cluster Cluster
	engine  *engine.Engine
	door    *exchange.Door

	// life ends with Close, which then waits for work.
	life context.Context
	end  context.CancelCauseFunc
	work sync.WaitGroup

	viewMu sync.Mutex
	view   *view

	mu   sync.Mutex
	runs map[string]*run
	// started is closed and replaced when a run is added.
	started chan struct{}
}

// Start serves the query protocols on the mesh.
func Start(m *mesh.Mesh, cluster Cluster, e *engine.Engine, door *exchange.Door) *Service {
	s := &Service{mesh: m, cluster: cluster, engine: e, door: door, runs: map[string]*run{}, started: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(context.Background())
	m.Handle(runProtocol, s.serveRun)
	m.Handle(pieceProtocol, s.servePiece)
	return s
}

// Close cancels all queries, and returns when none is using the engine.
func (s *Service) Close() {
	s.mesh.Unhandle(runProtocol)
	s.mesh.Unhandle(pieceProtocol)
	s.mu.Lock()
	s.end(fault.New(fault.Unreachable, "node %s is stopping", s.name()).Fix("Ask again at another node."))
	s.mu.Unlock()
	s.work.Wait()
}

func (s *Service) name() string { return s.mesh.Self().Name }

// begin returns a context that Close cancels, and the function that ends the work.
func (s *Service) begin(ctx context.Context) (context.Context, func(), error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, nil, context.Cause(s.life)
	}
	s.work.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.life, func() { cancel(context.Cause(s.life)) })
	return ctx, func() {
		stop()
		cancel(nil)
		s.work.Done()
	}, nil
}

// Running returns the number of queries in which the node is taking part.
func (s *Service) Running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.runs)
}

// Request is a query as a user asks it.
type Request struct {
	SQL string
	// AllowPartial accepts an answer that lacks unreachable shards.
	AllowPartial bool
	// Without names parts of the planner to switch off. No answer depends on them.
	Without []string
}

// Result is a whole answer. The caller must close it.
type Result struct {
	Columns []catalog.Column
	// Warnings are sentences that the user must see beside the rows.
	Warnings []string
	rows     *engine.Piece
}

// Each calls f with every row, as DuckDB prints its values. A nil value is NULL.
func (r *Result) Each(f func(row []*string) error) error { return r.rows.ReadText(f) }

// Close frees the rows.
func (r *Result) Close() { r.rows.Data.Close() }

// Query answers a query in full, or not at all.
func (s *Service) Query(ctx context.Context, req Request) (*Result, error) {
	var out *outcome
	p, err := s.attempt(ctx, req, func(ctx context.Context, p *plan) (err error) {
		out, err = s.execute(ctx, p, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Result{Columns: p.columns, Warnings: p.warnings, rows: out.rows}, nil
}

// attempt plans a query and calls use with the plan. It goes round again for as
// long as a failure teaches it something.
func (s *Service) attempt(ctx context.Context, req Request, use func(context.Context, *plan) error) (*plan, error) {
	ctx, done, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	st := &statement{Request: req, lost: map[string]error{}, cut: map[[2]string]bool{}}
	s.refresh(ctx, func(n discovery.Node) bool { return n.Alive && n.Stale })
	for attempt, refreshed := 1, false; ; attempt++ {
		p, err := s.plan(ctx, st)
		if err == nil {
			err = use(ctx, p)
		}
		if err == nil {
			return p, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		setback, ok := errors.AsType[*setback](err)
		if !ok {
			return nil, err
		}
		switch {
		case attempt == maxAttempts:
			return nil, setback.err
		case setback.lost != "":
			st.lost[setback.lost] = setback.err
		case setback.link != [2]string{}:
			st.cut[setback.link] = true
		case setback.changed != "":
			s.refresh(ctx, func(n discovery.Node) bool { return n.Member.Name == setback.changed })
		case refreshed:
			return nil, setback.err
		default:
			// The change that would let this query run may be only a moment old.
			refreshed = true
			s.refresh(ctx, func(n discovery.Node) bool {
				return st.lost[n.Member.Name] == nil && (n.Alive || n.Member.Name == setback.wanted)
			})
		}
	}
}

// setback is a failure after which another plan may succeed. With no other field
// set, it is one that fresher adverts may cure.
type setback struct {
	// err is what to tell the user if none does.
	err error
	// lost is a site that stopped answering, changed one that is not as its
	// advert said, and wanted one that is thought to be down.
	lost, changed, wanted string
	// link is two sites of which the first could not send to the second.
	link [2]string
}

func (s *setback) Error() string { return fmt.Sprint(s.err) }

func (s *Service) refresh(ctx context.Context, which func(discovery.Node) bool) {
	var names []string
	for _, n := range s.cluster.Snapshot().Nodes {
		if which(n) {
			names = append(names, n.Member.Name)
		}
	}
	if len(names) > 0 {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		_ = s.cluster.Refresh(ctx, names...) // planning reports a node that is needed and still missing
	}
}
