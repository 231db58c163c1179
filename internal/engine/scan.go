package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// ErrStale says that a shard is not as a plan assumed: it is gone, or
// unavailable, or has other columns. The node's advert says which.
var ErrStale = errors.New("a shard has changed since the query was planned")

// Scan is a shard's rows as they are now, held until Close.
type Scan struct {
	catalog.Shard
	version *version
	// hidden are the columns that Input takes beside the shard's.
	hidden  []catalog.Column
	revised func() (catalog.Policy, bool)
}

// Scan returns the node's shard of a table or a stream, or ErrStale unless it has the given schema.
func (ts *Tables) Scan(ctx context.Context, name string, schema uint64) (*Scan, error) {
	ts.mu.Lock()
	t := ts.find(name)
	ts.mu.Unlock()
	if t == nil {
		return ts.scanStream(name, schema, nil, func(s *ingest.Stream) (streamlog.Pinned, error) { return s.Retained(ctx) })
	}
	if ts.refresh(ctx, t, true); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	shard := ts.shard(t)
	// A reload may have changed the label already, and the rows not yet.
	if t.current == nil || !sameReading(t.spec, t.tried) || shard.Schema() != schema {
		return nil, ErrStale
	}
	t.current.users.Add(1)
	policy := t.policy
	return &Scan{Shard: shard, version: t.current, revised: func() (catalog.Policy, bool) {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		return *t.policy, t.policy != policy
	}}, nil
}

// Input returns the named columns, and no others, as a fragment's input.
func (s *Scan) Input(name string, columns []string) (Input, error) {
	in := Input{name: name}
	var list []string
	all := slices.Concat(s.Columns, s.hidden)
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
	in.rows = fmt.Sprintf("SELECT %s FROM %s", strings.Join(list, ", "), s.version.from)
	return in, nil
}

// Token is the same for two scans only if their rows are.
func (s *Scan) Token() uint64 { return s.version.token }

// Held returns ErrStale if files that were read in place have changed since the scan began.
func (s *Scan) Held() error {
	if !s.version.stored() && slices.ContainsFunc(s.version.files, file.hasChanged) {
		return ErrStale
	}
	return nil
}

// Close lets go of the rows.
func (s *Scan) Close() { s.version.release() }
