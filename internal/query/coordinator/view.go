package coordinator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// cacheSize is how many compiled queries, and other things of each kind, are kept for one set of adverts.
const cacheSize = 128

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // only a size below 1 is an error
	return cache
}

// epoch is all that is worked out from one set of adverts.
type epoch struct {
	known *inventory.Known
	// parts has the shards as this node knows them, with their columns not united.
	parts catalog.Catalog
	// uncounted has the shards, less the counts of streams. Each change in it raises version.
	uncounted []catalog.Copy
	version   uint64

	proofs  *proofStore
	views   *lru.Cache[string, *view]
	queries *lru.Cache[queryKey, *compiled]
	// These two last for as long as version is the same.
	descriptions *lru.Cache[descriptionKey, query.Description]
	overlays     *lru.Cache[overlayKey, *view]
}

func emptyEpoch(known *inventory.Known) *epoch {
	return &epoch{
		known: known, proofs: newProofStore(),
		views: newCache[string, *view](cacheSize), queries: newCache[queryKey, *compiled](cacheSize),
		descriptions: newCache[descriptionKey, query.Description](cacheSize), overlays: newCache[overlayKey, *view](cacheSize),
	}
}

// newEpoch returns the one that follows another, which may be nil.
func newEpoch(ctx context.Context, binder *engine.Binder, known *inventory.Known, last *epoch) *epoch {
	e := emptyEpoch(known)
	copies := slices.Clone(known.Copies)
	for i, cp := range copies {
		if err := errors.Join(wellFormed(cp.Shard), binder.ValidateTypes(ctx, cp.Columns)); err != nil {
			copies[i].Columns, copies[i].Problem = nil, "this node cannot use its description: "+err.Error()
		}
		e.uncounted = append(e.uncounted, uncounted(copies[i]))
	}
	e.parts = catalog.Parts(copies)
	switch {
	case last == nil:
	case reflect.DeepEqual(e.uncounted, last.uncounted) && reflect.DeepEqual(known.Unreadable, last.known.Unreadable):
		// A log grows all the time, and that need not spoil what does not rest on its count.
		e.version, e.descriptions, e.overlays = last.version, last.descriptions, last.overlays
	default:
		e.version = last.version + 1
	}
	return e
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

// view is the cluster's tables as some members may all see them.
type view struct {
	*epoch
	// viewers names those members, with their clearances.
	viewers string
	// withCells has the tables, and those of their cells, which no query can name.
	tables, withCells catalog.Catalog
}

type overlayKey struct{ viewers, overlay string }

// with returns the view under an overlay, which may be nil.
func (v *view) with(overlay *Overlay) *view {
	if overlay == nil {
		return v
	}
	key := overlayKey{v.viewers, overlay.Key}
	if changed, ok := v.overlays.Get(key); ok {
		return changed
	}
	changed := &view{epoch: emptyEpoch(v.known), viewers: v.viewers, tables: overlay.Apply(v.tables)}
	changed.withCells = changed.tables.WithCells()
	v.overlays.Add(key, changed)
	return changed
}

// viewCache keeps the present epoch.
type viewCache struct {
	self      func() privacy.Member
	cluster   Cluster
	inventory *inventory.Inventory
	binder    *engine.Binder

	mu      sync.Mutex
	current *epoch
}

// get returns a snapshot of the cluster, and its tables as this node and the parties may all see them.
func (c *viewCache) get(ctx context.Context, who access.Parties) (discovery.Snapshot, *view) {
	// Others will use the view, so one caller's Ctrl-C must not spoil it.
	ctx = context.WithoutCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	snap := c.cluster.Snapshot()
	if known := c.inventory.In(snap); c.current == nil || c.current.known != known {
		c.current = newEpoch(ctx, c.binder, known, c.current)
	}
	members := []privacy.Member{who.Requester, c.self()}
	if len(who.Observers) > 0 {
		members = append(append(members, who.Coordinator), who.Observers...)
	}
	viewers := fmt.Sprint(members)
	if v, ok := c.current.views.Get(viewers); ok {
		return snap, v
	}
	tables := catalog.Merge(c.current.parts.SeenBy(catalog.ClearanceOf(members...)), func(a, b string) (string, bool) { return c.binder.Common(ctx, a, b) })
	withCells := tables.Bindable().WithCells()
	v := &view{epoch: c.current, viewers: viewers, tables: slices.Clip(withCells[:len(tables)]), withCells: withCells}
	c.current.views.Add(viewers, v)
	return snap, v
}

// revisedLabel joins the new labels of those of a plan's reads whose owners have changed them since it was made.
func (c *viewCache) revisedLabel(p *plan) (label privacy.Label) {
	_, known := c.inventory.Known()
	if known == p.view.known {
		return label
	}
	for _, path := range p.placement.paths {
		for _, cp := range path.Part.Copies {
			old, _ := p.view.known.Copy(cp.Node, cp.Table)
			now := catalog.Closed
			if cp, ok := known.Copy(cp.Node, cp.Table); ok {
				now = path.LabelUnder(cp.Policy)
			}
			if !reflect.DeepEqual(now, path.LabelUnder(old.Policy)) {
				label = label.Join(now)
			}
		}
	}
	return label
}
