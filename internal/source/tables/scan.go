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

// The doubts about a shard's files. Those about what is in them are [tabular]'s.
var (
	twinFile       = tabular.Warning{Cause: "a packed file is left out as a copy of another", Remedy: "rename it if it has other rows, or else remove one"}
	unfinishedFile = tabular.Warning{Cause: "a file is left out, since it is not whole yet", Remedy: "finish or remove it"}
	openFile       = tabular.Warning{Cause: "a file is still open for writing, and is read as far as it goes", Remedy: "set growing = true if it is a log"}
	garbledText    = tabular.Warning{Cause: "a file that looks like UTF-8 is read in another encoding", Remedy: "correct encoding", AnyColumn: true}
)

func (s *pinned) Notices(columns []string) (notices []string) {
	for _, d := range s.doubts(columns) {
		notices = append(notices, fmt.Sprintf("in table %s, %s; its owner can %s", s.shard.Table, d.Cause, d.Remedy))
	}
	slices.Sort(notices)
	return slices.Compact(notices)
}

func (s *pinned) Usable(columns []string) error {
	for _, d := range s.doubts(columns) {
		if d.Unusable {
			return fault.New(fault.Failed, "in table %s, %s", s.shard.Table, d.Cause).
				Fix("Its owner can %s; `edged status` on that node says more.", d.Remedy)
		}
	}
	return nil
}

// doubts returns those that concern a scan of the columns, and that its label covers.
func (s *pinned) doubts(columns []string) (doubts []tabular.Warning) {
	if len(s.version.notes) == 0 {
		return nil
	}
	all := slices.Clone(columns)
	for _, c := range s.version.columns {
		all = append(all, c.Name)
	}
	coversAll := reflect.DeepEqual(s.shard.Of(columns...), s.shard.Of(all...))
	for _, n := range s.version.notes {
		concerned := n.Column == "" || slices.ContainsFunc(columns, func(name string) bool { return sqltree.Same(name, n.Column) })
		if concerned && (coversAll || !n.AnyColumn) {
			doubts = append(doubts, n.Warning)
		}
	}
	return doubts
}

// Scan pins a table's rows as its files are now, or returns [engine.ErrStale] unless it has the given schema.
func (ts *Set) Scan(ctx context.Context, name string, schema uint64) (*engine.Scan, error) {
	ts.mu.Lock()
	t := ts.find(name)
	ts.mu.Unlock()
	if t == nil {
		return nil, engine.ErrStale
	}
	ts.refresh(ctx, t, true)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	shard := ts.shard(t)
	// A reload may have changed the label already, and the rows not yet.
	if t.current == nil || !sameReading(t.spec, t.tried) || shard.Schema() != schema {
		return nil, engine.ErrStale
	}
	t.current.users.Add(1)
	policy := t.policy
	return &engine.Scan{Shard: shard, Source: &pinned{shard: shard, version: t.current, revised: func() (catalog.Policy, bool) {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		return *t.policy, t.policy != policy
	}}}, nil
}

// pinned is the [engine.Source] of a table.
type pinned struct {
	shard   catalog.Shard
	version *version
	revised func() (catalog.Policy, bool)
}

func (s *pinned) From() string                    { return s.version.from }
func (s *pinned) Token() uint64                   { return s.version.token }
func (s *pinned) Revised() (catalog.Policy, bool) { return s.revised() }
func (s *pinned) Close()                          { s.version.release() }

func (s *pinned) Held() error {
	if !s.version.stored() && slices.ContainsFunc(s.version.files, file.hasChanged) {
		return engine.ErrStale
	}
	return nil
}
