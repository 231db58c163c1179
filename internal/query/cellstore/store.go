// Package cellstore keeps a node's stored releases: it renews their cells as the
// rows change, has them on disk before any leaves, and gives them to replicas.
package cellstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqltree"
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
	cfg  Config
	life *life.Span

	// mu guards series, and each one's fields but those under its turn.
	mu     sync.Mutex
	series map[seriesKey]*series
}

// seriesKey has a table's folded name.
type seriesKey struct{ table, id string }

// series is one stored release.
type series struct {
	seriesKey
	// turn holds a token while the file is read or replaced. That guards made and cells.
	turn chan struct{}
	// made identifies the rows and rules that cells are of. They are by the rules' IDs.
	made  string
	cells map[string]Cells

	// edition is nil until the file has been read.
	edition *release.Edition
	problem error
	// sending holds the replicas that it is on its way to.
	sending map[string]chan struct{}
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
	s := &Store{cfg: cfg, life: life.New(), series: map[seriesKey]*series{}}
	cfg.Mesh.Handle(shareProtocol, s.serveShare)
	s.spawn(s.keepShared)
	return s
}

func (s *Store) spawn(work func(context.Context)) bool {
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		return false
	}
	go func() {
		defer done()
		work(ctx)
	}()
	return true
}

// Close must come after the last call of Cells.
func (s *Store) Close() {
	s.cfg.Mesh.Unhandle(shareProtocol)
	s.life.End(errors.New("the node is stopping"))
	for _, se := range s.series {
		se.forget()
	}
}

func (s *Store) find(table, id string) *series {
	key := seriesKey{sqltree.Fold(table), id}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.series[key] == nil {
		s.series[key] = &series{seriesKey: key, turn: make(chan struct{}, 1), sending: map[string]chan struct{}{}}
	}
	return s.series[key]
}

func (se *series) take(ctx context.Context) (give func(), err error) {
	select {
	case se.turn <- struct{}{}:
		return func() { <-se.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (se *series) forget() {
	for _, c := range se.cells {
		c.Data.Close()
	}
	se.made, se.cells = "", map[string]Cells{}
}

// edition returns that of a series' file. One that cannot be read counts as this node's
// first, so that no replica takes it for none and starts afresh.
func (s *Store) edition(se *series) release.Edition {
	s.mu.Lock()
	defer s.mu.Unlock()
	if se.edition == nil {
		var first preamble
		if _, err := s.cfg.Folder.Releases().Read(se.table, se.id, func(content *io.SectionReader) error { return wire.Read(content, &first) }); err != nil {
			first.Edition = release.Edition{Number: 1, Keeper: s.cfg.Mesh.Self().Name}
		}
		se.edition = &first.Edition
	}
	return *se.edition
}

func (s *Store) setEdition(se *series, e release.Edition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	se.edition = &e
}

// Describe returns a shard with the editions that it holds, if it is a replica.
func (s *Store) Describe(shard catalog.Shard) catalog.Shard {
	shard.Stored = nil
	for _, r := range shard.Releases {
		if id := r.SeriesID(); shard.Replica != "" && shard.Edition(id).Number == 0 {
			if e := s.edition(s.find(shard.Table, id)); e.Number > 0 {
				shard.Stored = append(shard.Stored, catalog.Stored{Series: id, Edition: e})
			}
		}
	}
	return shard
}

// part returns a shard of this node with its replicas.
func (s *Store) part(shard catalog.Shard) *catalog.Part {
	snap, known := s.cfg.Inventory.Known()
	return known.Part(catalog.Copy{Node: snap.Self, Shard: s.Describe(shard)})
}

// Cells returns what one of a policy's rules releases of a scan. Its errors quote no data.
func (s *Store) Cells(ctx context.Context, scan *engine.Scan, policy catalog.Policy, rule release.Rule) (Cells, error) {
	se := s.find(scan.Table, rule.SeriesID())
	before := s.edition(se)
	cells, err := s.cells(ctx, se, scan, policy.Series(se.id), rule)
	switch {
	case ctx.Err() != nil && err != nil:
		return cells, context.Cause(ctx)
	case errors.Is(err, engine.ErrStale):
		return cells, err
	}
	s.mu.Lock()
	se.problem = err
	s.mu.Unlock()
	if err != nil {
		s.cfg.Log.Warn("cannot release a rule's cells", "table", scan.Table, "rule", rule.String(), "why", fault.From(err).Cause)
		cause := "its cells cannot be made"
		if errors.Is(err, state.ErrDamaged) {
			cause = "its stored release is damaged"
		}
		return cells, fault.New(fault.Unreachable, "the release rule of table %s is unavailable: %s", scan.Table, cause).
			Fix("`edged status` on that node says why, and what to do.")
	}
	if scan.Replica != "" && s.edition(se) != before {
		s.announce(ctx, scan.Shard)
	}
	return cells, nil
}

func (s *Store) cells(ctx context.Context, se *series, scan *engine.Scan, rules release.Series, rule release.Rule) (Cells, error) {
	give, err := se.take(ctx)
	if err != nil {
		return Cells{}, err
	}
	defer give()
	keeper, newest := s.part(scan.Shard).Keeper(se.id)
	renews := keeper == s.cfg.Mesh.Self().Name && !newest.After(s.edition(se))
	if made := fmt.Sprint(scan.Token(), renews, rules); made != se.made {
		se.forget()
		if err := s.remake(ctx, se, scan, rules, renews); err != nil {
			return Cells{}, err
		}
		se.made = made
	}
	cached := se.cells[rule.ID()]
	piece := *cached.Piece
	if piece.Data, err = s.cfg.Engine.Spool.New(); err != nil {
		return Cells{}, err
	}
	if _, err := io.Copy(piece.Data, cached.Data.Reader()); err != nil {
		piece.Data.Close()
		return Cells{}, err
	}
	cached.Piece = &piece
	return cached, nil
}

// remake brings the stored release up to date if this node renews it, and makes each rule's cells.
func (s *Store) remake(ctx context.Context, se *series, scan *engine.Scan, rules release.Series, renews bool) error {
	old := new(stored)
	defer old.close()
	if _, err := s.cfg.Folder.Releases().Read(se.table, se.id, func(content *io.SectionReader) error { return old.read(content, s.cfg.Engine.Spool) }); err != nil {
		return err
	}
	s.setEdition(se, old.head.Edition)
	if !renews && !old.exists() {
		return engine.ErrStale
	}
	survey, err := newSurvey(ctx, s.cfg.Engine, scan, rules, old)
	defer survey.close()
	var next *stored
	if err == nil && renews {
		next, err = survey.renew(ctx, s.cfg.Mesh.Self().Name, s.cfg.Now())
	}
	if next != nil {
		defer next.close()
	}
	// Files that changed while they were read explain any error, and spoil any edition.
	if err := cmp.Or(scan.Held(), err); err != nil {
		return err
	}
	if next != nil {
		if err := s.save(se, next); err != nil {
			return err
		}
		survey.stored = next
	}
	for _, r := range rules.Rules {
		cells, err := survey.cells(ctx, r)
		if err != nil {
			return err
		}
		se.cells[r.ID()] = cells
	}
	return nil
}

func (s *Store) save(se *series, next *stored) error {
	content, err := next.content()
	if err == nil {
		err = s.cfg.Folder.Releases().Save(se.table, se.id, content)
	}
	if err == nil {
		s.setEdition(se, next.head.Edition)
	}
	return err
}

// Problems says, in full and so only for the owner, why each rule that was last found unavailable is.
func (s *Store) Problems() (problems []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for se := range maps.Values(s.series) {
		if se.problem != nil {
			e := fault.From(se.problem)
			problems = append(problems, fmt.Sprintf("table %s cannot release its cells: %s. %s; or remove %s to start afresh, after which members can subtract old answers from new ones.",
				se.table, e.Cause, cmp.Or(strings.TrimSuffix(e.Remedy, "."), "Mend that"), s.cfg.Folder.Releases().Path(se.table, se.id)))
		}
	}
	slices.Sort(problems)
	return problems
}
