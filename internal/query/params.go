package query

import (
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// MaxParams is the most parameters of a query.
const MaxParams = 4096

// ErrManyParams is the error for more.
var ErrManyParams = fault.New(fault.Invalid, "the query has more than %d parameters", MaxParams).Fix("Pass a list as one, with = ANY($1).")

// CheckSize refuses a text or parameters that no node would take.
func CheckSize(text string, params []sqlparam.Param) error {
	if len(text) > MaxSQL {
		return ErrTooLong
	} else if len(params) > MaxParams {
		return ErrManyParams
	}
	return located(sqlparam.Check(params), text)
}

func (s *Service) clock(p *plan) engine.Clock {
	clock := s.engine.Now()
	if p.zone != "" {
		clock.Zone = p.zone
	}
	return clock
}

// bindWith is bind for a query that may have parameters.
func bindWith(stubs engine.Stubs, tables catalog.Catalog, text string, tree *sqltree.Node, params []sqlparam.Param) (*sqltree.Node, []catalog.Column, error) {
	if len(params) == 0 {
		return bind(stubs, tables, text, tree)
	}
	if err := sqlparam.CheckUsed(tree, params); err != nil {
		return nil, nil, err
	}
	filled, err := sqlparam.Fill(tree, typed(stubs, tables, tree, params), stubs)
	if err != nil {
		return nil, nil, err
	}
	return bind(stubs, tables, "", filled)
}

// typed returns the parameters, each with a type.
func typed(stubs engine.Stubs, tables catalog.Catalog, tree *sqltree.Node, params []sqlparam.Param) []sqlparam.Param {
	return sqlparam.Infer(tree, params, func(probe *sqltree.Node) (*sqltree.Node, error) {
		probe, err := resolve.Query(probe, tables, stubs)
		if err == nil {
			probe, err = resolve.ExposeNode(probe, tables, stubs)
		}
		if err != nil {
			return nil, err
		}
		printed, err := stubs.Print(probe)
		if err != nil {
			return nil, err
		}
		return stubs.Plan(printed[0])
	})
}

// Description has the types of a query's parameters, and its columns.
type Description struct {
	Params  []string
	Columns []catalog.Column
}

type describeKey struct {
	text, params, viewers string
	columns               bool
}

// Describe finds the types of a query's parameters, which need no values, and if asked its columns.
func (s *Service) Describe(ctx context.Context, req Request, columns bool) (Description, error) {
	return s.describe(ctx, &statement{Request: req}, columns)
}

// Describe is as [Service.Describe].
func (c *Client) Describe(ctx context.Context, req Request, columns bool) (Description, error) {
	w := wantParams
	if columns {
		w = wantColumns
	}
	r, err := c.ask(ctx, w, req)
	if err != nil {
		return Description{}, err
	}
	return *r.Description, nil
}

func (s *Service) describe(ctx context.Context, st *statement, columns bool) (Description, error) {
	ctx, done, err := s.begin(ctx)
	if err != nil {
		return Description{}, err
	}
	defer done()
	if err := s.queue.enter(ctx, s.name()); err != nil {
		return Description{}, err
	}
	defer s.queue.leave()
	s.refresh(ctx, func(n discovery.Node) bool { return n.Alive && n.Stale })
	d, err := s.describeNow(ctx, st, columns)
	if _, curable := errors.AsType[*setback](err); curable {
		s.refresh(ctx, func(n discovery.Node) bool { return n.Alive })
		d, err = s.describeNow(ctx, st, columns)
	}
	if ctx.Err() != nil {
		return d, context.Cause(ctx)
	} else if b, ok := errors.AsType[*setback](err); ok {
		return d, b.err
	}
	return d, err
}

func (s *Service) describeNow(ctx context.Context, st *statement, columns bool) (Description, error) {
	snap, v := s.look(ctx, s.viewers(st)...)
	d, err := s.describeIn(ctx, v, st, columns)
	return d, s.unbound(ctx, err, st.SQL, st, v, snap)
}

func (s *Service) describeIn(ctx context.Context, v *view, st *statement, columns bool) (Description, error) {
	if len(st.Params) == 0 {
		// The query is then found compiled when it runs.
		requester, _ := s.parties(st)
		c, err := s.compile(ctx, v, queryKey{text: st.SQL, viewers: v.key}, nil, v.proofs.get().visibleTo(requester, v.tables), nil)
		if err != nil {
			return Description{}, err
		}
		return Description{Columns: c.columns}, nil
	}
	key := describeKey{st.SQL, sqlparam.Key(st.Params), v.key, columns}
	d, ok := v.described.Get(key)
	if ok {
		return d, nil
	}
	tree, err := s.parse(ctx, st.SQL, st.Params)
	if err != nil {
		return d, err
	}
	err = s.engine.WithStubs(ctx, v.withCells, func(stubs engine.Stubs) (err error) {
		// A table that is unknown would leave every type to be guessed.
		if _, err := resolve.Query(tree, v.tables, stubs); err != nil {
			columns = true
		}
		params := typed(stubs, v.tables, tree, st.Params)
		if d.Params = sqlparam.Types(params); columns {
			d.Columns, err = sqlparam.Try(params, func(samples []sqlparam.Param) ([]catalog.Column, error) {
				_, found, err := bindWith(stubs, v.tables, st.SQL, tree, samples)
				return found, err
			})
		}
		if err != nil {
			return &setback{err: located(err, st.SQL)}
		}
		return nil
	})
	if d.Params = slices.Clip(d.Params); err == nil && ctx.Err() == nil {
		v.described.Add(key, d)
	}
	return d, err
}
