package cellstore

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
)

// maxCells is the most cells of a series, small ones included.
const maxCells = 250_000

// survey runs a [release.Survey] of one scan.
type survey struct {
	release.Statements
	engine *engine.Engine
	stored *stored
	// inputs has the shard and, once it is made, the tally of its rows.
	inputs []engine.Input
	tally  *engine.Piece
}

// newSurvey compares a scan with what is stored. The caller must close it, even after an error.
func newSurvey(ctx context.Context, e *engine.Engine, scan *engine.Scan, series release.Series, old *stored) (*survey, error) {
	s := &survey{engine: e, stored: old, Statements: release.Statements{Survey: release.NewSurvey(series, old.head, old.cells)}}
	var names []string
	for _, c := range scan.Columns {
		names = append(names, c.Name)
	}
	rows, err := scan.Input(release.Shard, names)
	if err != nil {
		return s, err
	}
	for _, c := range rows.Columns() {
		s.Columns = append(s.Columns, release.Column{Name: c.Name, Type: c.Type})
	}
	s.inputs = []engine.Input{rows}
	untyped := func(name string) bool {
		i := catalog.Find(scan.Columns, name)
		return i < 0 || scan.Columns[i].Type == catalog.Untyped || scan.Columns[i].Blank
	}
	if column, was := s.Retyped(untyped); column != "" {
		return s, fault.New(fault.Failed, "its column %s was %s when it was released, and is no longer", column, was).
			Fix("Mend the files, or give the column its old type.")
	}
	if err := s.numbers(ctx, s.Keys(maxCells+1), func(n []int64) { s.Found(n[0], n[1], slices.Clone(n[2:])) }); err != nil {
		return s, err
	}
	if s.Len() > maxCells {
		return s, fault.New(fault.Failed, "it has more than %d cells", maxCells).Fix("Release by fewer or coarser columns.")
	}
	unsettled := chosen(s.Unsettled(), nil)
	s.tally, err = s.make(ctx, s.Tally(), engine.ParquetFast, unsettled)
	if err != nil {
		return s, err
	}
	s.inputs = append(s.inputs, s.tally.Input(release.TallyNow))
	return s, s.numbers(ctx, s.Changes(old.exists()), func(n []int64) {
		s.Note(n[0], int(n[1]), release.Change{Size: n[2], Moved: n[3], Any: n[4] != 0})
	}, unsettled)
}

func (s *survey) close() {
	if s.tally != nil {
		s.tally.Data.Close()
	}
}

func (s *survey) make(ctx context.Context, sql string, encoding engine.Encoding, more ...engine.Input) (*engine.Piece, error) {
	// A time's text must not depend on the node's zone.
	return s.engine.Make(ctx, engine.Fragment{SQL: sql, Inputs: slices.Concat(s.inputs, s.stored.inputs(), more), Clock: engine.Clock{Zone: "UTC"}, Encoding: encoding})
}

// numbers runs a query of integers that are never NULL.
func (s *survey) numbers(ctx context.Context, sql string, each func([]int64), more ...engine.Input) error {
	piece, err := s.make(ctx, sql, engine.Text, more...)
	if err != nil {
		return err
	}
	defer piece.Data.Close()
	numbers := make([]int64, len(piece.Columns))
	return piece.ReadText(func(row []*string) (err error) {
		for i, text := range row {
			numbers[i], err = strconv.ParseInt(*text, 10, 64)
			if err != nil {
				return err
			}
		}
		each(numbers)
		return nil
	})
}

// chosen returns the table [release.Chosen]. It starts with an ID that no cell has, so as never to be empty.
func chosen(renewed, withdrawn []int64) engine.Input {
	flags := slices.Concat([]int64{0}, slices.Repeat([]int64{1}, len(renewed)), make([]int64, len(withdrawn)))
	return engine.Integers(release.Chosen, []string{"cell", "live"}, [][]int64{slices.Concat([]int64{-1}, renewed, withdrawn), flags})
}

// renew returns the next edition, or nil if no cell has changed enough.
func (s *survey) renew(ctx context.Context, keeper string, now time.Time) (*stored, error) {
	candidates := s.Propose()
	if len(candidates) > 0 {
		err := s.numbers(ctx, s.Novelties(), func(n []int64) {
			s.Confirm(n[0], release.Novelty{Aspect: release.Aspect(n[1]), Moved: n[2], Any: n[3] != 0, Least: n[4]})
		}, chosen(candidates, nil))
		if err != nil {
			return nil, err
		}
	}
	renewed, withdrawn := s.Renew(keeper, now)
	if len(renewed)+len(withdrawn) == 0 {
		return nil, nil
	}
	next := &stored{head: s.Head, cells: s.Cells()}
	for _, sql := range s.Next(s.stored.exists()) {
		piece, err := s.make(ctx, sql, engine.Parquet, chosen(renewed, withdrawn))
		if err != nil {
			next.close()
			return nil, err
		}
		next.tables = append(next.tables, piece.Data)
	}
	return next, nil
}

// cells returns those that a rule gives. They are made apart from the fragment that reads
// them, or DuckDB could move its conditions below the choice, where one that fails would quote a dropped key.
func (s *survey) cells(ctx context.Context, r release.Rule) (Cells, error) {
	shown := s.Shown(r)
	piece, err := s.make(ctx, s.Released(r, s.stored.exists()), engine.ParquetFast, chosen(shown.IDs, nil))
	return Cells{piece, shown.Oldest, shown.Outdated}, err
}
