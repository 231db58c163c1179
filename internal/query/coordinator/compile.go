package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/bind"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// compiled is a query that binds, split into blocks.
type compiled struct {
	*sqlsplit.Query
	columns []catalog.Column
	// doubt may keep it from running in a zone other than UTC.
	doubt resolve.Doubt
	// members are those for whose clearances it was split.
	members []privacy.Member
	// lastPlan is used again for as long as it is valid.
	lastPlan atomic.Pointer[physicalPlan]
}

// valid reports whether the query would be split the same way now.
func (c *compiled) valid(proven proofs, members []privacy.Member) bool {
	for pair, held := range c.Asked {
		if proven.holds(pair) != held {
			return false
		}
	}
	return slices.EqualFunc(c.members, members, func(a, b privacy.Member) bool {
		return a.Name == b.Name && a.Level == b.Level && slices.Equal(a.Tags, b.Tags)
	})
}

type queryKey struct {
	// params prints the parameters. Each set of values is compiled like a text of its own.
	text, params string
	off          sqlsplit.Rules
	// viewers gives each requester its own entry, since a plan is made from its facts and proofs.
	viewers string
	// cells prints the tables in FROM that are to be read as cells.
	cells string
}

type descriptionKey struct {
	text, params, viewers string
	columns               bool
}

// compiler parses, binds and splits queries. What it has compiled is kept in the view.
type compiler struct {
	binder *engine.Binder
	// members returns all that a plan could have as sites.
	members  func() []privacy.Member
	unparsed func(text string) error
}

// members returns this node and its peers, sorted by name.
func members(m *mesh.Mesh) []privacy.Member {
	all := []privacy.Member{m.Self()}
	for _, peer := range m.Peers() {
		all = append(all, peer.Certificate.Member())
	}
	slices.SortFunc(all, func(a, b privacy.Member) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// compileFor returns the query as the requester would be answered: from rows
// where it may read them, and elsewhere from cells if the query allows that.
func (cr *compiler) compileFor(ctx context.Context, v *view, req query.Request, off sqlsplit.Rules, requester privacy.Member, proven proofs) (*compiled, []access.Path, error) {
	key := queryKey{text: req.SQL, params: sqlparam.Key(req.Params), off: off, viewers: v.viewers}
	c, err := cr.compile(ctx, v, key, req.Params, proven, nil)
	if err != nil {
		return nil, nil, err
	}
	paths := access.Choose(c.Reads, requester)
	uses := access.Releasable(paths, requester)
	if len(uses) == 0 {
		return c, paths, nil
	}
	key.cells = fmt.Sprint(uses)
	c, err = cr.compile(ctx, v, key, req.Params, proven, uses)
	if err != nil {
		return nil, nil, err
	}
	return c, access.Choose(c.Reads, requester), nil
}

func (cr *compiler) compile(ctx context.Context, v *view, key queryKey, params []sqlparam.Param, proven proofs, cells []int) (*compiled, error) {
	members := cr.members()
	if c, ok := v.queries.Get(key); ok && c.valid(proven, members) {
		return c, nil
	}
	tree, err := cr.parse(ctx, key.text, params)
	if err != nil {
		return nil, err
	}
	c := &compiled{members: members}
	err = cr.binder.WithStubs(ctx, v.withCells, func(stubs engine.Stubs) error {
		bound, columns, err := bind.WithParams(stubs, v.tables, key.text, tree, params)
		if err != nil {
			return &retryable{err: query.Locate(err, key.text)}
		}
		bound, c.doubt, err = resolve.InUTC(bound, v.tables, stubs)
		if err != nil {
			return err
		}
		split, err := sqlsplit.Split(bound, v.withCells, stubs, sqlsplit.Options{Off: key.off, Proven: proven.holds, Cells: cells, Members: members})
		if err != nil {
			return &retryable{err: err}
		}
		c.Query, c.columns = split, columns
		return nil
	})
	// A cancelled binder fails every check, which makes a split that is right but too poor to keep.
	if err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	v.queries.Add(key, c)
	return c, nil
}

func (cr *compiler) parse(ctx context.Context, text string, params []sqlparam.Param) (*sqltree.Node, error) {
	if err := query.CheckSize(text, params); err != nil {
		return nil, err
	}
	guard := sqltree.Guard
	if len(params) > 0 {
		guard = sqltree.GuardTemplate
	}
	tree, err := cr.binder.ParseUnder(ctx, text, guard)
	if err != nil && cr.unparsed != nil {
		err = cmp.Or(cr.unparsed(text), err)
	}
	return tree, query.Locate(err, text)
}

func (cr *compiler) describe(ctx context.Context, v *view, req query.Request, requester privacy.Member, columns bool) (query.Description, error) {
	if len(req.Params) == 0 {
		// The query is then found compiled when it runs.
		c, err := cr.compile(ctx, v, queryKey{text: req.SQL, viewers: v.viewers}, nil, v.proofs.get().visibleTo(requester, v.tables), nil)
		if err != nil {
			return query.Description{}, err
		}
		return query.Description{Columns: c.columns}, nil
	}
	key := descriptionKey{req.SQL, sqlparam.Key(req.Params), v.viewers, columns}
	d, ok := v.descriptions.Get(key)
	if ok {
		return d, nil
	}
	tree, err := cr.parse(ctx, req.SQL, req.Params)
	if err != nil {
		return d, err
	}
	err = cr.binder.WithStubs(ctx, v.withCells, func(stubs engine.Stubs) (err error) {
		d, err = bind.Describe(stubs, v.tables, req.SQL, tree, req.Params, columns)
		if err != nil {
			return &retryable{err: query.Locate(err, req.SQL)}
		}
		return nil
	})
	if err == nil && ctx.Err() == nil {
		v.descriptions.Add(key, d)
	}
	return d, err
}

// blameLabel returns the refusal that a failure to bind comes down to, or else the error as it is.
func (cr *compiler) blameLabel(ctx context.Context, err error, text string, who access.Parties, v *view, snap discovery.Snapshot) error {
	unbound, ok := errors.AsType[*retryable](err)
	if !ok {
		return err
	}
	tree, invalid := cr.binder.ParseUnder(ctx, text, sqltree.GuardTemplate)
	if invalid != nil {
		return err
	}
	return cmp.Or(retryIfRefused(who.CheckUnbound(unbound.err, text, tree, v.tables, snap)), err)
}
