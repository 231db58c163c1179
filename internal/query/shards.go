package query

import (
	"reflect"
	"slices"
	"sync"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sqlsplit"
	"github.com/edged/edged/internal/sqltree"
	"github.com/edged/edged/privacy"
)

// pinned is one of the site's shards, as a run first found it.
type pinned struct {
	// scans are all that the run's fragments make of it.
	scans []sqlsplit.Scan
	// timed says that a stream is cut by its events' times, and so each scan tells of those.
	timed bool
	// cells makes those of each rule that they name, once.
	cells map[string]func() (*engine.Piece, error)
	// load sets the rest, once.
	load   func() error
	policy catalog.Policy

	// mu guards what other goroutines see before load has returned, and made.
	mu   sync.Mutex
	scan *engine.Scan
	made []*engine.Piece
}

// pin notes a scan. It is called before any fragment runs.
func (r *run) pin(in sqlsplit.Scan) {
	p := r.shards[sqltree.Fold(in.Table)]
	if p == nil {
		p = &pinned{timed: r.Feed, cells: map[string]func() (*engine.Piece, error){}}
		p.load = sync.OnceValue(func() error {
			scan, err := r.scan(in)
			if err != nil {
				return err
			}
			_, v := r.look(r.ctx)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.scan, p.policy = scan, v.strictest(catalog.Copy{Node: r.name(), Shard: scan.Shard})
			return nil
		})
		r.shards[sqltree.Fold(in.Table)] = p
	}
	if p.scans = append(p.scans, in); in.Rule == "" {
		return
	}
	p.cells[in.Rule] = sync.OnceValues(func() (*engine.Piece, error) {
		rule, ok := p.policy.Release(in.Rule)
		if !ok {
			return nil, engine.ErrStale
		}
		cells, err := r.engine.Cells(r.ctx, p.scan, rule.Rule)
		if err == nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.made = append(p.made, cells)
		}
		return cells, err
	})
}

// isReplica reports whether a scan that has been loaded is of a shard that may have copies.
func (r *run) isReplica(in sqlsplit.Scan) bool {
	p := r.shards[sqltree.Fold(in.Table)]
	return p != nil && p.scan != nil && p.scan.Replica != ""
}

func (r *run) scan(in sqlsplit.Scan) (*engine.Scan, error) {
	if !r.Feed {
		return r.engine.Scan(r.ctx, in.Table, in.Schema)
	}
	var cut engine.Cut
	if i := slices.IndexFunc(r.Cuts, func(c Cut) bool { return sqltree.Same(c.Stream, in.Table) }); i >= 0 {
		cut = r.Cuts[i].Cut
	}
	return r.engine.ScanEvents(r.ctx, in.Table, in.Schema, cut)
}

// labelOf returns a scan's label by a policy. The shard must be loaded.
func (p *pinned) labelOf(in sqlsplit.Scan, policy catalog.Policy) privacy.Label {
	switch {
	case in.Rule != "":
		return policy.OfCells(in.Rule)
	case p.timed:
		return policy.Of(append(slices.Clip(in.Columns), p.scan.Time)...)
	}
	return policy.Of(in.Columns...)
}

// mark returns that of a scan, which is given only what the mark covers.
func (p *pinned) mark(in sqlsplit.Scan) exchange.Mark {
	return exchange.Mark{Label: p.labelOf(in, p.policy), Tables: []string{p.scan.Table}, Released: in.Rule != ""}
}

func (p *pinned) input(in sqlsplit.Scan) (engine.Input, error) {
	if in.Rule == "" {
		return p.scan.Input(in.Name, in.Columns)
	}
	cells, err := p.cells[in.Rule]()
	if err != nil {
		return engine.Input{}, err
	}
	return cells.Input(in.Name), nil
}

// revised returns the new label of each of the run's scans whose label a reload has
// changed. All that the run sends takes it, as its rows may have gone out and come back.
func (r *run) revised() (label privacy.Label) {
	for _, p := range r.shards {
		p.mu.Lock()
		scan := p.scan
		p.mu.Unlock()
		if scan == nil {
			continue
		}
		if policy, changed := scan.Revised(); changed {
			for _, in := range p.scans {
				if now := p.labelOf(in, policy); !reflect.DeepEqual(now, p.labelOf(in, scan.Policy)) {
					label = label.Join(now)
				}
			}
		}
	}
	return label
}

func (p *pinned) close() {
	if p.scan != nil {
		p.scan.Close()
	}
	for _, cells := range p.made {
		cells.Data.Close()
	}
}
