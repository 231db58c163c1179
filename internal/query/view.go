package query

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sqlsplit"
)

// cachedQueries is how many split queries a view remembers.
const cachedQueries = 128

// view is the cluster's tables according to one set of adverts.
type view struct {
	offers map[string][]byte
	// withCells has the tables, and those of their cells, which no query can name.
	tables, withCells catalog.Catalog
	// unreadable holds the nodes whose offers cannot be understood, and why.
	unreadable map[string]error
	queries    *lru.Cache[queryKey, *compiled]
	continuous *lru.Cache[queryKey, *Continuous]
	described  *lru.Cache[describeKey, Description]
	// variants holds the view as the steps of continuous queries see it.
	variants *lru.Cache[string, *view]
	proofs   proofs
	// uncounted has each node's shards, without the counts of streams.
	uncounted map[string][]catalog.Shard
}

// look returns a snapshot of the cluster, and its tables.
func (s *Service) look(ctx context.Context) (discovery.Snapshot, *view) {
	snap := s.cluster.Snapshot()
	offers := map[string][]byte{}
	for _, n := range snap.Nodes {
		offers[n.Member.Name] = n.Offer.Catalog
	}
	s.viewMu.Lock()
	defer s.viewMu.Unlock()
	if s.view == nil || !maps.EqualFunc(offers, s.view.offers, bytes.Equal) {
		// Others will use the view, so one caller's Ctrl-C must not spoil it.
		v := newView(context.WithoutCancel(ctx), s.engine.Binder, offers)
		// Continuous queries read cuts, so a log that has grown need not make them compile again.
		if s.view != nil && reflect.DeepEqual(v.uncounted, s.view.uncounted) && reflect.DeepEqual(v.unreadable, s.view.unreadable) {
			v.continuous, v.variants, v.described = s.view.continuous, s.view.variants, s.view.described
		}
		s.view = v
	}
	return snap, s.view
}

func emptyView(offers map[string][]byte) *view {
	v := &view{offers: offers, unreadable: map[string]error{}, proofs: proofs{next: map[sqlsplit.Pair]time.Time{}}}
	// Only a size below 1 is an error.
	v.queries, _ = lru.New[queryKey, *compiled](cachedQueries)
	v.continuous, _ = lru.New[queryKey, *Continuous](cachedQueries)
	v.described, _ = lru.New[describeKey, Description](cachedQueries)
	v.variants, _ = lru.New[string, *view](cachedQueries)
	return v
}

func newView(ctx context.Context, binder *engine.Binder, offers map[string][]byte) *view {
	v := emptyView(offers)
	v.uncounted = map[string][]catalog.Shard{}
	var copies []catalog.Copy
	for node, offer := range offers {
		shards, err := catalog.Decode(offer)
		if err != nil {
			v.unreadable[node] = err
		}
		for _, shard := range shards {
			if err := errors.Join(wellFormed(shard), binder.Sound(ctx, shard.Columns)); err != nil {
				shard.Columns, shard.Problem = nil, "this node cannot use its description: "+err.Error()
			}
			copies = append(copies, catalog.Copy{Node: node, Shard: shard})
			v.uncounted[node] = append(v.uncounted[node], uncounted(shard))
		}
	}
	v.tables = catalog.Merge(copies, func(a, b string) (string, bool) { return binder.Common(ctx, a, b) })
	v.withCells = v.tables.WithCells()
	return v
}

func uncounted(shard catalog.Shard) catalog.Shard {
	if shard.Stream {
		shard.Rows, shard.Columns = 0, slices.Clone(shard.Columns)
		for i := range shard.Columns {
			shard.Columns[i].Distinct = 0
		}
	}
	return shard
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

// strictest returns the policy of a node's own shard, given the other copies that the view knows.
func (v *view) strictest(own catalog.Copy) catalog.Policy {
	part := catalog.Part{Copies: []catalog.Copy{own}}
	if t := v.tables.Table(own.Table); t != nil && own.Replica != "" {
		for _, p := range t.Parts {
			for _, other := range p.Copies {
				if other.Replica == own.Replica && other.Node != own.Node {
					part.Copies = append(part.Copies, other)
				}
			}
		}
	}
	return part.Policy(own.Node)
}

// copyAt returns a node's shard of a table, if it offers one.
func (v *view) copyAt(node, table string) (catalog.Copy, bool) {
	if t := v.tables.Table(table); t != nil {
		for _, p := range t.Parts {
			if i := slices.IndexFunc(p.Copies, func(cp catalog.Copy) bool { return cp.Node == node }); i >= 0 {
				return p.Copies[i], true
			}
		}
	}
	return catalog.Copy{}, false
}

// Tables returns the cluster's tables as the adverts now have them.
func (s *Service) Tables(ctx context.Context) (discovery.Snapshot, catalog.Catalog, error) {
	ctx, done, err := s.begin(ctx)
	if err != nil {
		return discovery.Snapshot{}, nil, err
	}
	defer done()
	s.refresh(ctx, func(n discovery.Node) bool { return n.Alive })
	snap, v := s.look(ctx)
	return snap, v.tables, nil
}
