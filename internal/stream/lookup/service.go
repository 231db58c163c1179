// Package lookup answers what continuous queries ask of the cluster's tables. Both kinds of
// question are one-off queries, which the coordinator runs under the labels of whoever asks.
//
// A table that is joined by key is held at the home, once for all queries, and kept up to date
// (cache.go, table.go, snapshot.go). Any other SELECT is run over its windows' rows, which stand in
// as tables of the home's (ask.go, window.go).
package lookup

import (
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/vector"
)

// One table, or one answer, may take a quarter of the memory, and all tables together half.
const rowsShare, tablesShare = 4, 2

// Coordinator is what the service needs of [coordinator.Coordinator].
type Coordinator interface {
	Run(context.Context, coordinator.Statement) (*query.Result, error)
	Plan(context.Context, coordinator.Statement) (*query.Explanation, error)
}

// Config is what a service works with.
type Config struct {
	Engine      *engine.Engine
	Coordinator Coordinator
	// Node is this one's name, and Memory its memory_limit.
	Node   string
	Memory uint64
}

// Options say for whom, and how, a question is asked.
type Options struct {
	Bearer       exchange.Bearer
	AllowPartial bool
	Zone         string
	// Provenance is that of the question's own rows.
	Provenance exchange.Provenance
}

// Meta is what goes with some rows. It may be shared, so it must not be changed.
type Meta struct {
	Provenance exchange.Provenance
	Warnings   []string
}

func (m *Meta) add(o Meta) {
	m.Provenance = m.Provenance.Join(o.Provenance)
	for _, warning := range o.Warnings {
		if !slices.Contains(m.Warnings, warning) {
			m.Warnings = append(m.Warnings, warning)
		}
	}
}

// Service is safe for concurrent use.
type Service struct {
	cluster cluster
	tables  *cache
}

// New returns a service, which does nothing until it is asked.
func New(cfg Config) *Service {
	return &Service{cluster{cfg}, newCache(cluster{cfg})}
}

// Close stops the checks of tables, and waits for them. It comes before the coordinator's.
func (s *Service) Close() { s.tables.close() }

// cluster runs statements.
type cluster struct{ Config }

func (o Options) statement(sql string) coordinator.Statement {
	return coordinator.Statement{
		Request: query.Request{SQL: sql, Zone: o.Zone, AllowPartial: o.AllowPartial, Bearer: o.Bearer},
		// A proof that a join stays within shards would be sought anew at each change of a table.
		Off:     query.Rules{Split: sqlsplit.Shardwise},
		AsPiece: true,
	}
}

// run answers a statement. A node that is too busy for it counts as unreachable, since that passes.
func (c cluster) run(ctx context.Context, st coordinator.Statement) (*query.Result, error) {
	result, err := c.Coordinator.Run(ctx, st)
	if errors.Is(err, query.ErrBusy) {
		e := fault.From(err)
		return nil, &fault.Error{Kind: fault.Unreachable, Cause: e.Cause, Remedy: e.Remedy}
	}
	return result, err
}

var (
	// ErrRetyped says that a plan is of no more use.
	ErrRetyped = fault.New(fault.Invalid, "a column of a table that the query reads has changed its type").Fix(RestartRemedy)
	// errTooLarge is worded by the caller, who knows of what.
	errTooLarge = errors.New("the rows outgrew their bound")
)

// read returns the rows of a piece, which must have the types and fit in so many bytes.
func (c cluster) read(ctx context.Context, piece *engine.Piece, types []vector.Type, most int64) (vector.Batch, error) {
	if !slices.EqualFunc(piece.Columns, types, func(column catalog.Column, t vector.Type) bool { return column.Type == t.Name }) {
		return vector.Batch{}, ErrRetyped
	}
	rows := vector.NewBatch(types)
	if piece.Rows == 0 {
		return rows, nil
	}
	err := c.Engine.ReadPiece(ctx, piece, func(b vector.Batch) error {
		most -= int64(b.Size())
		if most < 0 {
			return errTooLarge
		}
		rows.Extend(b)
		return nil
	})
	return rows, err
}

// rowsLimit returns the most bytes in one table or answer.
func (c cluster) rowsLimit() int64 { return int64(c.Memory / rowsShare) }

func isKind(err error, kind fault.Kind) bool { return errors.Is(err, fault.OfKind(kind)) }

// RestartRemedy is that for a query whose plan no longer fits what it reads.
const RestartRemedy = "Start the query again. For a standing one, repeat its `watch create` with --replace."
