package query

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// cachedQueries is how many split queries are remembered for one set of adverts.
const cachedQueries = 128

// views is all that is worked out from one set of adverts.
type views struct {
	known *inventory.Known
	// parts has the shards as this node knows them, with their columns not united.
	parts  catalog.Catalog
	proofs proofs
	// uncounted has the shards without the counts of streams.
	uncounted []catalog.Copy

	byViewers  *lru.Cache[string, *view]
	queries    *lru.Cache[queryKey, *compiled]
	continuous *lru.Cache[queryKey, *Continuous]
	described  *lru.Cache[describeKey, Description]
	// forSteps holds views as the steps of continuous queries see them.
	forSteps *lru.Cache[string, *view]
}

// view is the cluster's tables as some members may all see them.
type view struct {
	*views
	// key names those members, with their clearances.
	key string
	// withCells has the tables, and those of their cells, which no query can name.
	tables, withCells catalog.Catalog
}

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](cachedQueries) // only a size below 1 is an error
	return cache
}

func emptyViews(known *inventory.Known) *views {
	return &views{
		known: known, proofs: proofs{next: map[sqlsplit.Pair]time.Time{}},
		byViewers: newCache[string, *view](), queries: newCache[queryKey, *compiled](), continuous: newCache[queryKey, *Continuous](),
		described: newCache[describeKey, Description](), forSteps: newCache[string, *view](),
	}
}

// look returns a snapshot of the cluster, and its tables as this node and the members may all see them.
func (s *Service) look(ctx context.Context, members ...privacy.Member) (discovery.Snapshot, *view) {
	// Others will use the view, so one caller's Ctrl-C must not spoil it.
	ctx = context.WithoutCancel(ctx)
	s.viewMu.Lock()
	defer s.viewMu.Unlock()
	snap := s.cluster.Snapshot()
	known := s.inventory.In(snap)
	if old := s.views; old == nil || old.known != known {
		s.views = newViews(ctx, s.engine.Binder, known)
		// Continuous queries read cuts, so a log that has grown need not make them compile again.
		if old != nil && reflect.DeepEqual(s.views.uncounted, old.uncounted) && reflect.DeepEqual(known.Unreadable, old.known.Unreadable) {
			s.views.continuous, s.views.forSteps, s.views.described = old.continuous, old.forSteps, old.described
		}
	}
	members = append(slices.Clip(members), s.mesh.Self())
	key := fmt.Sprint(members)
	v, ok := s.views.byViewers.Get(key)
	if !ok {
		v = &view{views: s.views, key: key}
		v.tables = catalog.Merge(s.views.parts.SeenBy(catalog.ClearanceOf(members...)), func(a, b string) (string, bool) { return s.engine.Common(ctx, a, b) })
		v.withCells = v.tables.Bindable().WithCells()
		v.tables = v.withCells[:len(v.tables):len(v.tables)]
		s.views.byViewers.Add(key, v)
	}
	return snap, v
}

func newViews(ctx context.Context, binder *engine.Binder, known *inventory.Known) *views {
	vs := emptyViews(known)
	copies := slices.Clone(known.Copies)
	for i, cp := range copies {
		if err := errors.Join(wellFormed(cp.Shard), binder.Sound(ctx, cp.Columns)); err != nil {
			copies[i].Columns, copies[i].Problem = nil, "this node cannot use its description: "+err.Error()
		}
		vs.uncounted = append(vs.uncounted, uncounted(copies[i]))
	}
	vs.parts = catalog.Parts(copies)
	return vs
}

func uncounted(cp catalog.Copy) catalog.Copy {
	if cp.Stream {
		cp.Rows, cp.Columns = 0, slices.Clone(cp.Columns)
		for i := range cp.Columns {
			cp.Columns[i].Distinct = 0
		}
	}
	return cp
}

// wellFormed checks another node's word before it goes into SQL.
func wellFormed(shard catalog.Shard) error {
	if strings.ContainsFunc(shard.Table, unicode.IsControl) {
		return fmt.Errorf("%q is not a name", shard.Table)
	}
	names := []string{shard.Table}
	for i, c := range shard.Columns {
		if catalog.Find(shard.Columns, c.Name) != i || catalog.Find([]catalog.Column{c}, catalog.NodeColumn) == 0 {
			return fmt.Errorf("it repeats the column %q", c.Name)
		}
		names = append(names, c.Name)
	}
	for _, name := range names {
		if name == "" || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
			return fmt.Errorf("%q is not a name", name)
		}
	}
	return nil
}

// Tables returns the cluster's tables as the adverts now have them, and as far as the bearer may see them.
func (s *Service) Tables(ctx context.Context, bearer exchange.Bearer) (discovery.Snapshot, catalog.Catalog, error) {
	return s.tables(ctx, &statement{Request: Request{Bearer: bearer}})
}

func (s *Service) tables(ctx context.Context, st *statement) (discovery.Snapshot, catalog.Catalog, error) {
	ctx, done, err := s.begin(ctx)
	if err != nil {
		return discovery.Snapshot{}, nil, err
	}
	defer done()
	s.refresh(ctx, func(n discovery.Node) bool { return n.Alive })
	requester, _ := s.parties(st)
	snap, v := s.look(ctx, requester)
	return snap, v.tables, nil
}
