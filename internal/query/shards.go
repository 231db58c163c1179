package query

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// pinned is one of the site's shards, as a run first found it.
type pinned struct {
	// scans are all that the run's fragments make of it.
	scans []sqlsplit.Scan
	// timed says that a stream is cut by its events' times, and so each scan tells of those.
	timed bool
	// cells makes those of each rule that they name, once.
	cells map[string]func() (cellstore.Cells, error)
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
		p = &pinned{timed: r.Feed, cells: map[string]func() (cellstore.Cells, error){}}
		p.load = sync.OnceValue(func() error {
			scan, err := r.scan(in)
			if err != nil {
				return err
			}
			policy := r.policyOf(scan.Shard)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.scan, p.policy = scan, policy
			return nil
		})
		r.shards[sqltree.Fold(in.Table)] = p
	}
	if p.scans = append(p.scans, in); in.Rule == "" {
		return
	}
	p.cells[in.Rule] = sync.OnceValues(func() (cellstore.Cells, error) {
		rule, ok := p.policy.Release(in.Rule)
		if !ok {
			return cellstore.Cells{}, engine.ErrStale
		}
		cells, err := r.cells.Cells(r.ctx, p.scan, p.policy, rule.Rule)
		if err == nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.made = append(p.made, cells.Piece)
		}
		return cells, err
	})
}

// isReplica reports whether a scan that has been loaded is of a shard that may have copies.
func (r *run) isReplica(in sqlsplit.Scan) bool {
	p := r.shards[sqltree.Fold(in.Table)]
	return p != nil && p.scan != nil && p.scan.Replica != ""
}

// policyOf returns that of one of this node's shards, given the other copies that it knows.
func (s *Service) policyOf(own catalog.Shard) catalog.Policy {
	if own.Replica == "" {
		return own.Policy
	}
	_, known := s.inventory.Known()
	return known.Part(catalog.Copy{Node: s.name(), Shard: own}).Policy(s.name())
}

// schemaFor returns the whole schema of a scan's shard, if the plan had as much of it right as it was shown.
func (r *run) schemaFor(in sqlsplit.Scan) (uint64, error) {
	own, found := r.local.Shard(in.Table)
	ticket := r.pass.Ticket()
	requester, _ := r.mesh.Member(ticket.Requester)
	coordinator, _ := r.mesh.Member(ticket.Coordinator)
	seen := own.SeenBy(r.policyOf(own), catalog.ClearanceOf(ticket.Bearer.Limit(requester), coordinator))
	// Rows that are hidden will be refused, whatever was guessed of their columns.
	if refused := seen.Hidden && in.Rule == ""; !found || !refused && seen.Schema() != in.Schema {
		return 0, engine.ErrStale
	}
	return own.Schema(), nil
}

func (r *run) scan(in sqlsplit.Scan) (*engine.Scan, error) {
	schema, err := r.schemaFor(in)
	if err != nil {
		return nil, err
	}
	if !r.Feed {
		return r.local.Scan(r.ctx, in.Table, schema)
	}
	var cut shards.Cut
	if i := slices.IndexFunc(r.Cuts, func(c Cut) bool { return sqltree.Same(c.Stream, in.Table) }); i >= 0 {
		cut = r.Cuts[i].Cut
	}
	return r.local.ScanEvents(r.ctx, in.Table, schema, cut)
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

// provenance returns that of a scan, which is given only what the provenance covers.
func (p *pinned) provenance(in sqlsplit.Scan) exchange.Provenance {
	return exchange.Provenance{Label: p.labelOf(in, p.policy), Tables: []string{p.scan.Table}, Released: in.Rule != ""}
}

// read returns a scan as a fragment's input, and what the coordinator is to know of it.
func (r *run) read(p *pinned, in sqlsplit.Scan) (input engine.Input, told trail, err error) {
	columns := in.Columns
	if rule, ok := p.policy.Release(in.Rule); ok {
		columns = rule.Columns()
	}
	if err := p.scan.Usable(columns); err != nil {
		return input, told, err
	}
	for _, notice := range p.scan.Notices(columns) {
		told.Notices = append(told.Notices, fmt.Sprintf("on node %s, %s", r.name(), notice))
	}
	if in.Rule != "" {
		// Cells have no version, which would tell of every change to the rows.
		cells, err := p.cells[in.Rule]()
		if err != nil {
			return input, told, err
		}
		if !cells.Oldest.IsZero() {
			told.Ages = []releaseAge{{p.scan.Table, in.Rule, max(time.Since(cells.Oldest), 0).Truncate(time.Minute)}}
		}
		if cells.Outdated {
			told.Notices = append(told.Notices, fmt.Sprintf("on node %s, the release rule of table %s has been edited, and some cells are left out until enough of their rows have changed", r.name(), p.scan.Table))
		}
		return cells.Input(in.Name), told, nil
	}
	now := version{r.name(), p.scan.Table, p.scan.Token()}
	if in.Relies && !slices.Contains(r.Versions, now) {
		return input, told, &outdated{now.Table}
	}
	if r.Witness {
		told.Versions = []version{now}
	}
	input, err = p.scan.Input(in.Name, in.Columns)
	return input, told, err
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
