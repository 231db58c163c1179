package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// ErrStale says that a shard is not as a plan assumed: it is gone, or
// unavailable, or has other columns. The node's advert says which.
var ErrStale = errors.New("a shard has changed since the query was planned")

// Source is one version of a shard's rows, pinned until Close. It is all that the
// engine knows of tables and streams.
type Source interface {
	// From returns the item of FROM that yields the rows. It is trusted, and runs unchecked.
	From() string
	// Token is the same for two sources only if their rows are, and tells nothing of them.
	Token() uint64
	// Verify returns ErrStale if the rows have changed since they were pinned, so that what was read is void.
	Verify() error
	// Revised returns the shard's policy, and whether it has changed since the rows were pinned.
	Revised() (catalog.Policy, bool)
	// Notices returns what a query that reads the columns should be told of them, or of
	// the shard's rows. Each is a sentence with no full stop, which names the table but
	// not the node. It tells nothing that the label of those columns does not cover.
	Notices(columns []string) []string
	// Usable returns a *fault.Error if a query that reads the columns would give a wrong result.
	Usable(columns []string) error
	Close()
}

// Scan is a shard and its rows, as they were at one moment.
type Scan struct {
	catalog.Shard
	Source
	// Hidden are the columns that Input takes beside the shard's.
	Hidden []catalog.Column
	// Begins is nil unless retention has dropped some of a stream's events. It is then the time, in microseconds, from which none is missing.
	Begins *int64
}

// Input returns the named columns, and no others, as a fragment's input.
func (s *Scan) Input(name string, columns []string) (Input, error) {
	in := Input{name: name}
	var list []string
	all := slices.Concat(s.Columns, s.Hidden)
	for _, column := range columns {
		i := catalog.Find(all, column)
		if i < 0 {
			return in, fmt.Errorf("table %s has no column %s", s.Table, column)
		}
		c, value := all[i], sqltree.Ident(all[i].Name)
		if c.Type == catalog.Untyped {
			c.Type, value = "BIGINT", "CAST(NULL AS BIGINT) AS "+value
		}
		in.columns, list = append(in.columns, c), append(list, value)
	}
	if len(list) == 0 {
		in.columns, list = []catalog.Column{{Name: "row", Type: "BOOLEAN"}}, []string{`true AS "row"`}
	}
	in.rows = fmt.Sprintf("SELECT %s FROM %s", strings.Join(list, ", "), s.From())
	return in, nil
}
