package site

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// outdatedTable says that a table's rows are not those for which a plan was proven right.
type outdatedTable struct{ table string }

func (o *outdatedTable) Error() string { return fmt.Sprintf("table %s has changed", o.table) }

// pinnedShard is one of the site's shards, as a run first found it.
type pinnedShard struct {
	reader *shardReader
	order  *protocol.Order
	// scans are all that the run's fragments make of it.
	scans []sqlsplit.Scan
	// cells makes, once, those of each rule that the scans name.
	cells map[string]func() (cellstore.Cells, error)
	// load sets scan, policy and times, once.
	load   func() error
	policy catalog.Policy
	// times has the range that each of the scans needs, by its [sqlsplit.Scan.Times].
	times map[string]shards.Times

	// mu guards scan against those who have not called load, and released.
	mu       sync.Mutex
	scan     *engine.Scan
	released []*engine.Piece
}

// pin returns the shard of a scan, which is loaded when a fragment first needs it.
func pin(ctx context.Context, reader *shardReader, order *protocol.Order, ticket exchange.Ticket, in sqlsplit.Scan) *pinnedShard {
	p := &pinnedShard{reader: reader, order: order, cells: map[string]func() (cellstore.Cells, error){}}
	p.load = sync.OnceValue(func() error {
		if err := p.findTimes(ctx); err != nil {
			return err
		}
		scan, err := reader.open(ctx, ticket, in, hull(p.times))
		if err != nil {
			return err
		}
		policy := reader.policyOf(scan.Shard)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.scan, p.policy = scan, policy
		return nil
	})
	return p
}

func (p *pinnedShard) findTimes(ctx context.Context) error {
	p.times = map[string]shards.Times{}
	for _, in := range p.scans {
		if _, known := p.times[in.Times]; known {
			continue
		}
		times, err := p.reader.timesOf(ctx, in.Times, p.order.Clock)
		if err != nil {
			return err
		}
		p.times[in.Times] = times
	}
	return nil
}

// addScan must be called before any fragment runs.
func (p *pinnedShard) addScan(ctx context.Context, in sqlsplit.Scan) {
	p.scans = append(p.scans, in)
	if in.Rule != "" {
		p.cells[in.Rule] = sync.OnceValues(func() (cellstore.Cells, error) { return p.release(ctx, in.Rule) })
	}
}

// release returns the cells of one of the shard's own rules. A plan can only name a rule, and not define one.
func (p *pinnedShard) release(ctx context.Context, id string) (cellstore.Cells, error) {
	rule, ok := p.policy.Release(id)
	if !ok {
		return cellstore.Cells{}, engine.ErrStale
	}
	cells, err := p.reader.cells.Cells(ctx, p.scan, p.policy, rule.Rule)
	if err != nil {
		return cells, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.released = append(p.released, cells.Piece)
	return cells, nil
}

// labelUnder returns a scan's label by a policy. The shard must be loaded.
func (p *pinnedShard) labelUnder(policy catalog.Policy, in sqlsplit.Scan) privacy.Label {
	if in.Rule != "" {
		return policy.OfCells(in.Rule)
	}
	if in.Times != "" {
		// Which events are read then tells of their times.
		return p.labelWithTime(policy, in)
	}
	return policy.Of(in.Columns...)
}

func (p *pinnedShard) labelWithTime(policy catalog.Policy, in sqlsplit.Scan) privacy.Label {
	return policy.Of(append(slices.Clip(in.Columns), p.scan.Time)...)
}

// provenance returns that of a scan, which is given only the columns that its label covers.
func (p *pinnedShard) provenance(in sqlsplit.Scan) exchange.Provenance {
	return exchange.Provenance{Label: p.labelUnder(p.policy, in), Tables: []string{p.scan.Table}, Released: in.Rule != ""}
}

// read returns a scan as a fragment's input, and what the coordinator is to know of it.
func (p *pinnedShard) read(in sqlsplit.Scan) (input engine.Input, metadata protocol.Metadata, err error) {
	columns := in.Columns
	if rule, ok := p.policy.Release(in.Rule); ok {
		columns = rule.Columns()
	}
	if err := p.scan.Usable(columns); err != nil {
		return input, metadata, err
	}
	mayKnowTimes := reflect.DeepEqual(p.labelUnder(p.policy, in), p.labelWithTime(p.policy, in))
	for _, notice := range slices.Concat(p.scan.Notices(columns), retentionNotices(p.scan, p.times[in.Times], mayKnowTimes)) {
		metadata.Notices = append(metadata.Notices, fmt.Sprintf("on node %s, %s", p.reader.node, notice))
	}
	if in.Rule != "" {
		input, err = p.readCells(in, &metadata)
	} else {
		input, err = p.readRows(in, &metadata)
	}
	return input, metadata, err
}

// readCells gives no version, which would tell of every change to the rows.
func (p *pinnedShard) readCells(in sqlsplit.Scan, metadata *protocol.Metadata) (engine.Input, error) {
	cells, err := p.cells[in.Rule]()
	if err != nil {
		return engine.Input{}, err
	}
	if !cells.Oldest.IsZero() {
		metadata.Ages = []protocol.ReleaseAge{{Table: p.scan.Table, Rule: in.Rule, Age: max(time.Since(cells.Oldest), 0).Truncate(time.Minute)}}
	}
	if cells.Outdated {
		metadata.Notices = append(metadata.Notices, fmt.Sprintf(
			"on node %s, the release rule of table %s has been edited, and some cells are left out until enough of their rows have changed", p.reader.node, p.scan.Table))
	}
	return cells.Input(in.Name), nil
}

func (p *pinnedShard) readRows(in sqlsplit.Scan, metadata *protocol.Metadata) (engine.Input, error) {
	version := protocol.Version{Node: p.reader.node, Table: p.scan.Table, Token: p.scan.Token()}
	if in.Relies && !slices.Contains(p.order.Versions, version) {
		return engine.Input{}, &outdatedTable{version.Table}
	}
	if p.order.WantVersions {
		metadata.Versions = []protocol.Version{version}
	}
	return p.scan.Input(in.Name, in.Columns)
}

// revisedLabels returns the new label of each scan whose label has changed since the shard was loaded.
func (p *pinnedShard) revisedLabels() (labels []privacy.Label) {
	p.mu.Lock()
	scan := p.scan
	p.mu.Unlock()
	if scan == nil {
		return nil
	}
	policy, changed := scan.Revised()
	if !changed {
		return nil
	}
	for _, in := range p.scans {
		if now := p.labelUnder(policy, in); !reflect.DeepEqual(now, p.labelUnder(scan.Policy, in)) {
			labels = append(labels, now)
		}
	}
	return labels
}

func (p *pinnedShard) close() {
	if p.scan != nil {
		p.scan.Close()
	}
	for _, cells := range p.released {
		cells.Data.Close()
	}
}
