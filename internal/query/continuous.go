package query

import (
	"context"
	"errors"
	"slices"
	"time"
	_ "time/tzdata" // a scratch image has no zones

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/privacy"
)

// Continuous is a continuous query that this node may ask, over the cluster as it is now.
type Continuous struct {
	*cql.Query
	// Shards lists those of its streams that it reads.
	Shards []StreamShard
	// Label is that of what it reads of them.
	Label privacy.Label
}

// StreamShard is one node's part of a stream.
type StreamShard struct{ Stream, Node string }

// IsContinuous reports whether a text is meant as a continuous query.
func IsContinuous(text string) bool {
	st, err := cql.Parse(text[:min(len(text), MaxSQL)])
	return err != nil || st.IsContinuous()
}

// errContinuous is for a continuous query where an answer is wanted.
var errContinuous = fault.New(fault.Invalid, "the query has a window or an output operator, so it is a continuous one").
	Fix("Run it with `edged watch`, or take those out to read the retained events.")

// Continuous compiles a continuous query, or refuses it. It returns the same value until a node's tables change.
func (s *Service) Continuous(ctx context.Context, text string, bearer exchange.Bearer) (*Continuous, error) {
	ctx, done, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	s.refresh(ctx, func(n discovery.Node) bool { return n.Alive && n.Stale })
	c, err := s.continuous(ctx, text, bearer)
	if _, curable := errors.AsType[*setback](err); curable {
		s.refresh(ctx, func(n discovery.Node) bool { return n.Alive })
		c, err = s.continuous(ctx, text, bearer)
	}
	if failed, ok := errors.AsType[*setback](err); ok {
		return nil, failed.err
	}
	return c, err
}

func (s *Service) continuous(ctx context.Context, text string, bearer exchange.Bearer) (*Continuous, error) {
	self, asked := bearer.Limit(s.mesh.Self()), &statement{Request: Request{Bearer: bearer}}
	snap, v := s.look(ctx, self)
	key := queryKey{text: text, viewers: v.key}
	if c, ok := v.continuous.Get(key); ok {
		return c, nil
	}
	if len(text) > MaxSQL {
		return nil, ErrTooLong
	}
	st, err := cql.Parse(text)
	if err != nil {
		return nil, located(err, text)
	}
	tree, err := s.engine.Parse(ctx, st.SQL)
	if err != nil {
		return nil, located(err, text)
	}
	draft, err := st.Match(tree, v.tables)
	if err != nil {
		return nil, s.unbound(ctx, &setback{err: located(err, text)}, st.SQL, asked, v, snap)
	}
	c := &Continuous{}
	err = s.engine.WithStubs(ctx, draft.Tables, func(stubs engine.Stubs) error {
		exposed, columns, err := bind(stubs, draft.Tables, st.SQL, tree)
		if err != nil {
			return cql.Advise(err)
		}
		split, err := sqlsplit.Split(exposed, draft.Tables, stubs, sqlsplit.Options{Off: sqlsplit.Shardwise})
		if err != nil {
			return err
		}
		b := cql.Binding{Columns: columns, FindZone: time.LoadLocation, Now: time.Now()}
		reads := c.readStreams(split.Reads, draft, &b)
		if err := refusal(split, reads, self, bearer, snap); err != nil {
			return err
		}
		if b.Tree, err = exposeStreams(tree, draft, stubs); err == nil {
			c.Query, err = draft.Compile(stubs, b)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, s.unbound(ctx, &setback{err: located(err, text)}, st.SQL, asked, v, snap)
	}
	v.continuous.Add(key, c)
	return c, nil
}

// readStreams notes what the query reads of its streams, with what their windows do, and returns that.
func (c *Continuous) readStreams(all []*sqlsplit.Read, draft *cql.Draft, b *cql.Binding) (reads []access) {
	b.Reads = map[*catalog.Table][]string{}
	for _, r := range all {
		needs, isStream := draft.Needs[r.Table]
		if !isStream {
			continue
		}
		own := r.Part.Copies[0]
		b.Reads[r.Table] = append(b.Reads[r.Table], r.Columns...)
		a := access{Read: &sqlsplit.Read{Table: r.Table, Part: r.Part, Columns: slices.Concat(r.Columns, needs, []string{own.Time})}}
		reads, c.Label = append(reads, a), c.Label.Join(a.label(own.Node))
		c.Shards = united(c.Shards, []StreamShard{{r.Table.Name, own.Node}})
	}
	return reads
}

// exposeStreams gives _node to the streams alone. The tables get theirs when the query is run.
func exposeStreams(tree *sqltree.Node, draft *cql.Draft, stubs engine.Stubs) (*sqltree.Node, error) {
	resolved, err := resolve.Query(tree, draft.Tables, stubs)
	if err != nil {
		return nil, err
	}
	return resolve.ExposeNode(sqltree.MapTables(resolved, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		if cte != nil || draft.IsWindowed(ref) {
			return ref
		}
		return sqltree.RenameTable(ref, "memory", ref.Text("table_name"))
	}), draft.Tables, stubs)
}
