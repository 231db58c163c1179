package tables

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// The warnings about a shard's files. Those about what is in them are [tabular]'s.
var (
	twinFile       = tabular.Warning{Cause: "a packed file is left out as a copy of another", Remedy: "rename it if it has other rows, or else remove one"}
	copiedFile     = tabular.Warning{Cause: "a file looks like a copy of another, and the rows of both count", Remedy: "remove the copy, or give it an unrelated name if both should count", AnyColumn: true}
	unfinishedFile = tabular.Warning{Cause: "a file is left out, since it is not whole yet", Remedy: "finish or remove it"}
	openFile       = tabular.Warning{Cause: "a file is still open for writing, and is read as far as it goes", Remedy: "set growing = true if it is a log"}
	garbledText    = tabular.Warning{Cause: "a file that looks like UTF-8 is read in another encoding", Remedy: "correct encoding", AnyColumn: true}
)

// Scan pins a table's rows as its files are now, or returns [engine.ErrStale]
// unless it has the given schema. The caller closes the scan.
func (s *Set) Scan(ctx context.Context, name string, schema uint64) (*engine.Scan, error) {
	t := s.get(name)
	if t == nil {
		return nil, engine.ErrStale
	}
	s.refresh(ctx, t, onDemand)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	shard := t.shard()
	// A reload may have changed the label already, and the rows not yet.
	if !t.isLoaded() || shard.Schema() != schema {
		return nil, engine.ErrStale
	}
	t.last.version.acquire()
	latest := func() *catalog.Policy {
		s.mu.Lock()
		defer s.mu.Unlock()
		return t.labels.policy
	}
	return &engine.Scan{Shard: shard, Source: &pinned{shard: shard, version: t.last.version, policy: t.labels.policy, latest: latest}}, nil
}

// pinned is the [engine.Source] of a table.
type pinned struct {
	shard   catalog.Shard
	version *version
	// policy is the table's when the version was pinned, and latest returns its present one.
	policy *catalog.Policy
	latest func() *catalog.Policy
}

func (p *pinned) From() string  { return p.version.from }
func (p *pinned) Token() uint64 { return p.version.token }
func (p *pinned) Close()        { p.version.release() }

func (p *pinned) Revised() (catalog.Policy, bool) {
	now := p.latest()
	return *now, now != p.policy
}

// Verify fails if files that are read in place have changed.
func (p *pinned) Verify() error {
	if !p.version.stored() && slices.ContainsFunc(p.version.files, file.hasChanged) {
		return engine.ErrStale
	}
	return nil
}

func (p *pinned) Notices(columns []string) (notices []string) {
	for _, w := range p.warnings(columns) {
		notices = append(notices, fmt.Sprintf("in table %s, %s; its owner can %s", p.shard.Table, w.Cause, w.Remedy))
	}
	slices.Sort(notices)
	return slices.Compact(notices)
}

func (p *pinned) Usable(columns []string) error {
	for _, w := range p.warnings(columns) {
		if w.Unusable {
			return fault.New(fault.Failed, "in table %s, %s", p.shard.Table, w.Cause).
				Fix("Its owner can %s; `edged status` on that node says more.", w.Remedy)
		}
	}
	return nil
}

// warnings returns those that concern a scan of the columns. One that is drawn from
// whole rows goes only to a scan whose label covers every column.
func (p *pinned) warnings(columns []string) (warnings []tabular.Warning) {
	if len(p.version.notes) == 0 {
		return nil
	}
	all := slices.Clone(columns)
	for _, c := range p.version.columns {
		all = append(all, c.Name)
	}
	coversAll := reflect.DeepEqual(p.shard.Of(columns...), p.shard.Of(all...))
	for _, n := range p.version.notes {
		concerned := n.Column == "" || slices.ContainsFunc(columns, func(name string) bool { return sqltree.Same(name, n.Column) })
		if concerned && (coversAll || !n.AnyColumn) {
			warnings = append(warnings, n.Warning)
		}
	}
	return warnings
}
