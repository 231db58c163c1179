// Package cellstore keeps a node's stored releases: it renews their cells as the
// rows change, has them on disk before any leaves, and gives them to replicas.
//
// Two answers that differ by one row would give that row away. So cells are stored when
// they are first asked for, and each stands until enough of its rows have changed. A
// stored release that is damaged makes its rules unavailable, and is never made afresh.
package cellstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
)

// Config is what a store works with.
type Config struct {
	Mesh      *mesh.Mesh
	Door      *exchange.Door
	Engine    *engine.Engine
	Shards    *shards.Local
	Inventory *inventory.Inventory
	Folder    state.Folder
	Log       *slog.Logger
	Now       func() time.Time
}

// Store is safe for concurrent use.
type Store struct {
	node   string
	engine *engine.Engine
	log    *slog.Logger
	now    func() time.Time

	series     *seriesSet
	replicator *replicator
}

// Cells is what a rule releases. The caller must close its data.
type Cells struct {
	*engine.Piece
	// Oldest and Outdated are as in [release.Shown].
	Oldest   time.Time
	Outdated bool
}

// Start serves the replicas.
func Start(cfg Config) *Store {
	node := cfg.Mesh.Self().Name
	all := newSeriesSet(node, cfg.Folder.Releases())
	return &Store{node: node, engine: cfg.Engine, log: cfg.Log, now: cfg.Now, series: all, replicator: startReplicator(cfg, all)}
}

// Close must come after the last call of Cells.
func (s *Store) Close() {
	s.replicator.close()
	for _, se := range s.series.list() {
		se.dropCache()
	}
}

// Describe returns a shard with the editions that it holds, if it is a replica.
func (s *Store) Describe(shard catalog.Shard) catalog.Shard { return s.series.describe(shard) }

// Cells returns what one of a policy's rules releases of a scan. Its errors quote no data.
func (s *Store) Cells(ctx context.Context, scan *engine.Scan, policy catalog.Policy, rule release.Rule) (Cells, error) {
	se := s.series.get(scan.Table, rule.SeriesID())
	before := se.edition()
	cells, err := s.cells(ctx, se, scan, policy.Series(se.id), rule)
	switch {
	case ctx.Err() != nil && err != nil:
		return cells, context.Cause(ctx)
	case errors.Is(err, engine.ErrStale):
		return cells, err
	}
	se.setProblem(err)
	if err != nil {
		s.log.Warn("cannot release a rule's cells", "table", scan.Table, "rule", rule.String(), "why", fault.From(err).Cause)
		cause := "its cells cannot be made"
		if errors.Is(err, state.ErrDamaged) {
			cause = "its stored release is damaged"
		}
		return cells, fault.New(fault.Unreachable, "the release rule of table %s is unavailable: %s", scan.Table, cause).
			Fix("`edged status` on that node says why, and what to do.")
	}
	if scan.Replica != "" && se.edition() != before {
		s.replicator.announce(ctx, scan.Shard)
	}
	return cells, nil
}

// cells returns a copy of a rule's cached cells, which it first makes anew if the rows or the rules have changed.
func (s *Store) cells(ctx context.Context, se *series, scan *engine.Scan, rules release.Series, rule release.Rule) (Cells, error) {
	unlock, err := se.lock(ctx)
	if err != nil {
		return Cells{}, err
	}
	defer unlock()
	keeper, newest := s.replicator.part(scan.Shard).Keeper(se.id)
	renews := keeper == s.node && !newest.After(se.edition())
	if key := fmt.Sprint(scan.Token(), renews, rules); key != se.cacheKey {
		se.dropCache()
		if err := s.fillCache(ctx, se, scan, rules, renews); err != nil {
			return Cells{}, err
		}
		se.cacheKey = key
	}
	return se.cache[rule.ID()].clone(s.engine.Spool)
}

func (c Cells) clone(pool *spool.Pool) (Cells, error) {
	data, err := pool.New()
	if err != nil {
		return Cells{}, err
	}
	if _, err := io.Copy(data, c.Data.Reader()); err != nil {
		data.Close()
		return Cells{}, err
	}
	piece := *c.Piece
	piece.Data = data
	c.Piece = &piece
	return c, nil
}

// fillCache brings the stored release up to date if this node renews it, and makes each rule's cells.
func (s *Store) fillCache(ctx context.Context, se *series, scan *engine.Scan, rules release.Series, renews bool) error {
	old := new(stored)
	defer old.close()
	if err := se.load(old, s.engine.Spool); err != nil {
		return err
	}
	if !renews && !old.exists() {
		return engine.ErrStale
	}
	survey, err := newSurvey(ctx, s.engine, scan, rules, old)
	defer survey.close()
	var next *stored
	if err == nil && renews {
		next, err = survey.renew(ctx, s.node, s.now())
	}
	if next != nil {
		defer next.close()
	}
	// Files that changed while they were read explain any error, and spoil any edition.
	if err := cmp.Or(scan.Verify(), err); err != nil {
		return err
	}
	if next != nil {
		if err := se.save(next); err != nil {
			return err
		}
		survey.stored = next
	}
	for _, r := range rules.Rules {
		cells, err := survey.cells(ctx, r)
		if err != nil {
			return err
		}
		se.cache[r.ID()] = cells
	}
	return nil
}

// Problems says why each rule that was last found unavailable is. Its words may quote data, and so are only for the owner.
func (s *Store) Problems() (problems []string) {
	for _, se := range s.series.list() {
		if err := se.lastProblem(); err != nil {
			e := fault.From(err)
			problems = append(problems, fmt.Sprintf("table %s cannot release its cells: %s. %s; or remove %s to start afresh, after which members can subtract old answers from new ones.",
				se.table, e.Cause, cmp.Or(strings.TrimSuffix(e.Remedy, "."), "Mend that"), se.path()))
		}
	}
	slices.Sort(problems)
	return problems
}
