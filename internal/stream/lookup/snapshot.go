package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// snapshot is a table's rows as they were at some time. It is never changed.
type snapshot struct {
	held *operator.Held
	meta Meta
	size int64
	// own is the checksum of the rows as this node works it out, and theirs as the table's sites
	// do. They differ only if the nodes' hash functions do.
	own, theirs checksum
	// local says that no other node is asked, and partial that some may have been out of reach.
	local, partial bool
}

// checksum is a count of rows, and the sum of their hashes.
type checksum [2]vector.Value

var checksumTypes = []vector.Type{vector.Bigint, {Name: "HUGEINT", Form: vector.Wide}}

// checksumSQL returns the query of the checksum of an item of FROM. Each site works out its own part.
func checksumSQL(from string, width int) string {
	names := make([]string, width)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	// The inner hash leaves its last column unmixed, so that rows could swap theirs unseen.
	return fmt.Sprintf("SELECT count(*), sum(hash(hash(%s))) FROM %s AS held(%[1]s)", strings.Join(names, ", "), from)
}

func (c cluster) readChecksum(ctx context.Context, piece *engine.Piece) (checksum, error) {
	defer piece.Data.Close()
	row, err := c.read(ctx, piece, checksumTypes, c.rowsLimit())
	if err != nil {
		return checksum{}, err
	}
	if row.Rows != 1 {
		return checksum{}, fmt.Errorf("a table's checksum has %d rows", row.Rows)
	}
	return checksum{row.Columns[0].Value(0), row.Columns[1].Value(0)}, nil
}

// askChecksum returns a table's, as its sites work it out now.
func (c cluster) askChecksum(ctx context.Context, t plan.Table, o Options) (checksum, Meta, error) {
	result, err := c.run(ctx, o.statement(checksumSQL("("+t.SQL+"\n)", len(t.Types))))
	if err != nil {
		return checksum{}, Meta{}, err
	}
	sum, err := c.readChecksum(ctx, result.Piece)
	return sum, Meta{result.Provenance, result.Warnings}, err
}

func (c cluster) load(ctx context.Context, t plan.Table, o Options) (*snapshot, error) {
	// No value takes under 8 bytes, so the limit cuts off only rows that could not fit.
	const leastValue = 8
	st := o.statement(fmt.Sprintf("SELECT * FROM (%s\n) LIMIT %d", t.SQL, c.rowsLimit()/int64(leastValue*max(len(t.Types), 1))+1))
	result, err := c.run(ctx, st)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	rows, err := c.read(ctx, result.Piece, t.Types, c.rowsLimit())
	if errors.Is(err, errTooLarge) {
		return nil, fault.New(fault.Failed, "the rows of %s that the query joins take over %d MiB, a quarter of memory_limit", nameOf(result.Provenance.Tables), c.rowsLimit()>>20).
			Fix("Join fewer of the rows or columns, or raise memory_limit on node %s.", c.Node)
	}
	if err != nil {
		return nil, err
	}
	piece, err := c.Engine.Make(ctx, engine.Fragment{SQL: checksumSQL("loaded", len(t.Types)), Inputs: []engine.Input{result.Piece.Input("loaded")}, Clock: c.Engine.Now()})
	if err != nil {
		return nil, err
	}
	own, err := c.readChecksum(ctx, piece)
	if err != nil {
		return nil, err
	}
	explained, err := c.Coordinator.Plan(ctx, st)
	if err != nil {
		return nil, err
	}
	return &snapshot{
		held: operator.NewHeld(rows), meta: Meta{result.Provenance, result.Warnings}, size: int64(rows.Size()), own: own, theirs: own,
		local:   !slices.ContainsFunc(explained.Fragments, func(f query.Explained) bool { return f.Node != c.Node }),
		partial: o.AllowPartial,
	}, nil
}

// nameOf names some tables in a message.
func nameOf(tables []string) string {
	switch len(tables) {
	case 0:
		return "a table"
	case 1:
		return "table " + tables[0]
	}
	return "tables " + strings.Join(tables, " and ")
}
