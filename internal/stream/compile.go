package stream

import (
	"context"
	"slices"
	"time"
	_ "time/tzdata" // a scratch image has no zones

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/bind"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/privacy"
)

// cachedQueries is how many compiled queries a node keeps.
const cachedQueries = 128

// IsContinuous reports whether a text is meant as a continuous query.
func IsContinuous(text string) bool {
	st, err := cql.Parse(text[:min(len(text), query.MaxSQL)])
	return err != nil || st.IsContinuous()
}

// RejectContinuous returns an error for a continuous query where a one-off query is wanted, and nil for any other text.
func RejectContinuous(text string) error {
	if !IsContinuous(text) {
		return nil
	}
	return fault.New(fault.Invalid, "the query has a window or an output operator, so it is a continuous one").
		Fix("Run it with `edged watch`, or take those out to read the retained events.")
}

// compiledQuery is a continuous query that this node may ask, over the cluster as it is now.
type compiledQuery struct {
	*cql.Query
	// shards lists those of its streams that it reads.
	shards []Shard
	// label is that of what it reads of them.
	label privacy.Label
}

// Shard is one node's part of a stream.
type Shard struct{ Stream, Node string }

// compiler compiles continuous queries. It is safe for concurrent use.
type compiler struct {
	coordinator *coordinator.Coordinator
	binder      *engine.Binder
	cache       *lru.Cache[compileKey, *compiledQuery]
}

type compileKey struct {
	text  string
	scope coordinator.ScopeKey
}

func newCompiler(c *coordinator.Coordinator, binder *engine.Binder) *compiler {
	cache, _ := lru.New[compileKey, *compiledQuery](cachedQueries) // only a size below 1 is an error
	return &compiler{coordinator: c, binder: binder, cache: cache}
}

// compile compiles a query, or refuses it. It returns the same value until a node's tables change.
func (cr *compiler) compile(ctx context.Context, text string, bearer exchange.Bearer) (c *compiledQuery, err error) {
	err = cr.coordinator.Compile(ctx, bearer, func(ctx context.Context, scope coordinator.Scope) (err error) {
		c, err = cr.compileIn(ctx, scope, text)
		return err
	})
	return c, err
}

func (cr *compiler) compileIn(ctx context.Context, scope coordinator.Scope, text string) (*compiledQuery, error) {
	key := compileKey{text, scope.Key}
	if c, ok := cr.cache.Get(key); ok {
		return c, nil
	}
	if len(text) > query.MaxSQL {
		return nil, query.ErrTooLong
	}
	st, err := cql.Parse(text)
	if err != nil {
		return nil, query.Locate(err, text)
	}
	tree, err := cr.binder.Parse(ctx, st.SQL)
	if err != nil {
		return nil, query.Locate(err, text)
	}
	draft, err := st.Match(tree, scope.Tables)
	if err != nil {
		return nil, &coordinator.BindError{SQL: st.SQL, Err: query.Locate(err, text)}
	}
	var c *compiledQuery
	err = cr.binder.WithStubs(ctx, draft.Tables, func(stubs engine.Stubs) (err error) {
		c, err = bindDraft(stubs, scope, draft, st.SQL, tree)
		return err
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, &coordinator.BindError{SQL: st.SQL, Err: query.Locate(err, text)}
	}
	cr.cache.Add(key, c)
	return c, nil
}

// bindDraft binds the plain SQL of a query, checks what it reads of its streams, and compiles it.
func bindDraft(stubs engine.Stubs, scope coordinator.Scope, draft *cql.Draft, sql string, tree *sqltree.Node) (*compiledQuery, error) {
	exposed, columns, err := bind.Query(stubs, draft.Tables, sql, tree)
	if err != nil {
		return nil, cql.Advise(err)
	}
	split, err := sqlsplit.Split(exposed, draft.Tables, stubs, sqlsplit.Options{Off: sqlsplit.Shardwise})
	if err != nil {
		return nil, err
	}
	c := &compiledQuery{}
	binding := cql.Binding{Columns: columns, FindZone: time.LoadLocation, Now: time.Now()}
	paths := c.readStreams(split.Reads, draft, &binding)
	if err := scope.Parties.CheckRequester(paths, split.Wide, scope.Snapshot); err != nil {
		return nil, err
	}
	binding.Tree, err = exposeStreams(tree, draft, stubs)
	if err != nil {
		return nil, err
	}
	c.Query, err = draft.Compile(stubs, binding)
	return c, err
}

// readStreams notes what the query reads of its streams, with what their windows do, and returns that.
func (c *compiledQuery) readStreams(reads []*sqlsplit.Read, draft *cql.Draft, binding *cql.Binding) (paths []access.Path) {
	binding.Reads = map[*catalog.Table][]string{}
	for _, r := range reads {
		needs, isStream := draft.Needs[r.Table]
		if !isStream {
			continue
		}
		own := r.Part.Copies[0]
		binding.Reads[r.Table] = append(binding.Reads[r.Table], r.Columns...)
		path := access.Path{Read: &sqlsplit.Read{Table: r.Table, Part: r.Part, Columns: slices.Concat(r.Columns, needs, []string{own.Time})}}
		paths = append(paths, path)
		c.label = c.label.Join(path.LabelAt(own.Node))
		if shard := (Shard{r.Table.Name, own.Node}); !slices.Contains(c.shards, shard) {
			c.shards = append(c.shards, shard)
		}
	}
	return paths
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
