package compile

import (
	"fmt"
	"slices"
	"sync"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// maxHeldRows is the most rows of a table that the home holds for a join, by the catalog's rounded count.
const maxHeldRows = 1 << 20

// reads is what one level would read as a one-off query.
type reads struct {
	tables []*catalog.Table
	// split is dear, so it is asked for only where the plan itself does not show what is read.
	split func() (*sqlsplit.Query, error)
}

func newReads(tree *sqltree.Node, tables catalog.Catalog, stubs engine.Stubs, q *Compiled) reads {
	return reads{resolve.Tables(tree, tables), sync.OnceValues(func() (*sqlsplit.Query, error) {
		split, err := sqlsplit.Split(tree, tables, stubs, sqlsplit.Options{Off: sqlsplit.Shardwise})
		q.Wide = q.Wide || err == nil && split.Wide
		return split, err
	})}
}

// ofStreams returns, by the name of each, the columns that shape the result.
func (r reads) ofStreams() (map[string][]string, error) {
	split, err := r.split()
	if err != nil {
		return nil, err
	}
	columns := map[string][]string{}
	for _, read := range split.Reads {
		columns[read.Table.Name] = append(columns[read.Table.Name], read.Columns...)
	}
	return columns, nil
}

// checkTables refuses a level that reads a column whose shards disagree on its type, or a table
// of which the requester may have nothing. It says why the home cannot hold the tables, if it cannot.
func (r reads) checkTables(scope coordinator.Scope) (why string, err error) {
	if !slices.ContainsFunc(r.tables, func(t *catalog.Table) bool { return !t.IsStream() || len(t.Conflicts) > 0 }) {
		return "", nil
	}
	split, err := r.split()
	if err != nil {
		return "", err
	}
	ofTables := slices.DeleteFunc(slices.Clone(split.Reads), func(read *sqlsplit.Read) bool { return read.Table.IsStream() })
	paths := access.Choose(ofTables, scope.Parties.Requester)
	if len(access.Releasable(paths, scope.Parties.Requester)) > 0 || slices.ContainsFunc(paths, func(p access.Path) bool { return p.Rule != nil }) {
		return "a table of which only released cells may be read", nil
	}
	if err := scope.Parties.CheckRequester(paths, split.Wide, scope.Snapshot); err != nil {
		return "", err
	}
	for _, t := range r.tables {
		var rows uint64
		for _, part := range t.Parts {
			rows += part.Rows()
		}
		if !t.IsStream() && rows > maxHeldRows {
			return fmt.Sprintf("table %s, which is too large to hold", t.Name), nil
		}
	}
	return "", nil
}
