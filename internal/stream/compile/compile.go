// Package compile turns the text of a continuous query into a plan, over the cluster as its
// requester may see it, and checks what that plan reads against the labels.
package compile

import (
	"context"
	"time"
	_ "time/tzdata" // a scratch image has no zones

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/bind"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/internal/stream/plan"
)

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

// Compiler is safe for concurrent use.
type Compiler struct {
	coordinator *coordinator.Coordinator
	engine      *engine.Engine
}

// New returns the compiler of a node.
func New(c *coordinator.Coordinator, e *engine.Engine) *Compiler { return &Compiler{c, e} }

// Options are what a plan depends on, beside its text and the cluster's tables.
type Options struct {
	// Final drops late events, so that no result is revised.
	Final bool
	// General leaves all that it can to DuckDB. Tests compare the other operators with that.
	General bool
}

// Compiled is a continuous query that is ready to run. It is stored.
type Compiled struct {
	plan.Query
	// Zone is the session's time zone.
	Zone string
	// Wide says that a * counts as all columns in a query of its form, which a refusal explains.
	Wide bool `msgpack:",omitempty"`
}

// Compile compiles a query and admits it, or refuses it.
func (c *Compiler) Compile(ctx context.Context, text string, bearer exchange.Bearer, o Options) (q *Compiled, err error) {
	err = c.coordinator.Compile(ctx, bearer, func(ctx context.Context, scope coordinator.Scope) (err error) {
		q, err = c.compileIn(ctx, scope, text, o)
		return err
	})
	return q, err
}

func (c *Compiler) compileIn(ctx context.Context, scope coordinator.Scope, text string, o Options) (*Compiled, error) {
	if len(text) > query.MaxSQL {
		return nil, query.ErrTooLong
	}
	st, err := cql.Parse(text)
	if err != nil {
		return nil, query.Locate(err, text)
	}
	tree, err := c.engine.Parse(ctx, st.SQL)
	if err != nil {
		return nil, query.Locate(err, text)
	}
	levels, err := st.Levels(tree)
	if err != nil {
		return nil, query.Locate(err, text)
	}
	q := &Compiled{Zone: c.engine.Zone}
	for i := 0; i < len(levels) && err == nil; i++ {
		err = c.addLevel(ctx, scope, q, levels[i], st.SQL, o)
	}
	if err == nil {
		_, err = c.admitIn(scope, q)
	}
	// A cancelled binder fails every check, which could make a plan that is right but too poor to keep.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, &coordinator.BindError{SQL: st.SQL, Err: query.Locate(err, text)}
	}
	for i := range q.Stages {
		for j := range q.Stages[i].Sources {
			q.Stages[i].Sources[j].Feed.Final = o.Final
		}
	}
	for i := range q.Stages[0].Sources {
		q.Stages[0].Sources[i].Feed.Lags = !o.Final && q.Stages[0].NeedsLags()
	}
	return q, nil
}

// addLevel binds one level of a statement's SQL, and adds its stage to the query.
func (c *Compiler) addLevel(ctx context.Context, scope coordinator.Scope, q *Compiled, level cql.Level, sql string, o Options) error {
	draft, err := level.Match(scope.Tables, &q.Query, cql.Zones{Find: time.LoadLocation, Now: time.Now()})
	if err != nil {
		return err
	}
	if !draft.Verbatim {
		sql = ""
	}
	return c.engine.WithStubs(ctx, draft.Tables, func(stubs engine.Stubs) error {
		exposed, columns, err := bind.Query(stubs, draft.Tables, sql, draft.Tree)
		if err != nil {
			return cql.Advise(err)
		}
		tree, doubt, err := resolve.InUTC(exposed, draft.Tables, stubs)
		if err != nil {
			return err
		}
		if err := doubt.Check(q.Zone); err != nil {
			return err
		}
		r := newReads(exposed, draft.Tables, stubs, q)
		b := cql.Binding{Dialect: stubs, Evaluator: c.engine.Evaluator(), Zone: q.Zone, Tree: tree, Columns: columns, Members: members(scope), Reads: r.ofStreams}
		b.General, err = r.checkTables(scope)
		if err != nil {
			return err
		}
		if o.General {
			b.General = "the request"
		}
		return draft.Compile(b, &q.Query)
	})
}
