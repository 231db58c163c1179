package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// ErrTooLong is the error for a query of more than MaxSQL bytes.
var ErrTooLong = fault.New(fault.Invalid, "the query is longer than %d KiB", MaxSQL>>10).Fix("Put long lists of values in a table.")

// compiled is a query that binds, split into blocks.
type compiled struct {
	*sqlsplit.Query
	columns []catalog.Column
	// members are those for whose clearances it was split.
	members []privacy.Member
	last    atomic.Pointer[search]
}

type queryKey struct {
	text string
	// params prints the parameters.
	params string
	off    sqlsplit.Rules
	// viewers is the view's key. Each requester has its own entry, since a plan is made from its facts and proofs.
	viewers string
	// cells prints the tables in FROM that are to be read as cells.
	cells string
}

// current reports whether the query would be split the same way now.
func (c *compiled) current(known proven) bool {
	for pair, held := range c.Asked {
		if known.holds(pair) != held {
			return false
		}
	}
	return true
}

// compileFor returns the query as the requester would be answered: from rows
// where it may read them, and elsewhere from cells if the query allows that.
func (s *Service) compileFor(ctx context.Context, v *view, st *statement, requester privacy.Member, known proven) (*compiled, []access, error) {
	key := queryKey{text: st.SQL, params: sqlparam.Key(st.Params), off: st.off.split, viewers: v.key}
	c, err := s.compile(ctx, v, key, st.Params, known, nil)
	if err != nil {
		return nil, nil, err
	}
	all := accesses(c.Reads, requester)
	if uses := releasable(all, requester); len(uses) > 0 {
		key.cells = fmt.Sprint(uses)
		if c, err = s.compile(ctx, v, key, st.Params, known, uses); err != nil {
			return nil, nil, err
		}
		all = accesses(c.Reads, requester)
	}
	return c, all, nil
}

func (s *Service) compile(ctx context.Context, v *view, key queryKey, params []sqlparam.Param, known proven, cells []int) (*compiled, error) {
	members := s.members()
	if c, ok := v.queries.Get(key); ok && c.current(known) && slices.EqualFunc(c.members, members, sameClearance) {
		return c, nil
	}
	text := key.text
	tree, err := s.parse(ctx, text, params)
	if err != nil {
		return nil, err
	}
	c := &compiled{members: members}
	err = s.engine.WithStubs(ctx, v.withCells, func(stubs engine.Stubs) error {
		if tree, c.columns, err = bindWith(stubs, v.tables, text, tree, params); err != nil {
			return &setback{err: located(err, text)}
		}
		if c.Query, err = sqlsplit.Split(tree, v.withCells, stubs, sqlsplit.Options{Off: key.off, Proven: known.holds, Cells: cells, Members: members}); err != nil {
			return &setback{err: err}
		}
		return nil
	})
	// Once cancelled, the binder's every answer was no, and the split is a poor one.
	if err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	v.queries.Add(key, c)
	return c, nil
}

func (s *Service) parse(ctx context.Context, text string, params []sqlparam.Param) (*sqltree.Node, error) {
	if err := CheckSize(text, params); err != nil {
		return nil, err
	}
	guard := sqltree.Guard
	if len(params) > 0 {
		guard = sqltree.GuardTemplate
	}
	tree, err := s.engine.ParseUnder(ctx, text, guard)
	if err != nil && IsContinuous(text) {
		return nil, errContinuous
	}
	return tree, located(err, text)
}

// bind returns the tree to split, and the columns of the answer. The text is empty if the tree has departed from it.
func bind(stubs engine.Stubs, tables catalog.Catalog, text string, tree *sqltree.Node) (*sqltree.Node, []catalog.Column, error) {
	resolved, err := resolve.Query(tree, tables, stubs)
	if unknown, ok := errors.AsType[*resolve.UnknownTable](err); ok {
		if printed, err := stubs.Print(tree); err == nil && text == "" {
			text = printed[0]
		}
		return nil, nil, unknownTable(unknown, stubs.Bind(text, tree), tables)
	} else if err != nil {
		return nil, nil, err
	}
	read := resolve.Tables(resolved, tables)
	for _, t := range read {
		if len(t.Columns) == 0 {
			return nil, nil, unreadable(t, t.Parts[0].Copies[0])
		}
	}
	exposed, err := resolve.ExposeNode(resolved, tables, stubs)
	if err != nil {
		return nil, nil, err
	}
	printed, err := stubs.Print(exposed)
	if err != nil {
		return nil, nil, err
	}
	if exposed == resolved && text != "" && !tree.Contains(resolve.InPublic) {
		err = stubs.Bind(text, tree)
	} else if err = stubs.Bind(printed[0], exposed); err != nil {
		err = relocated(err, tree, stubs.Reparse(printed[0]))
	}
	if err != nil {
		return nil, nil, mismatched(err, tree, read)
	}
	columns, err := stubs.Describe(printed[0])
	return exposed, columns, err
}

// unknownTable keeps DuckDB's suggestion only if it names one of the cluster's tables.
func unknownTable(unknown *resolve.UnknownTable, bindErr error, tables catalog.Catalog) error {
	message := unknown.Error()
	switch {
	case strings.ContainsAny(unknown.Name, "./"):
		message += ", and a query cannot read a file\nDeclare the file as a table in a node's edged.toml."
	case len(tables) == 0:
		message += ", nor any other yet\nDeclare one in a node's edged.toml, as [tables.NAME] with a path, and run `edged reload` there."
	case bindErr != nil:
		for _, t := range tables {
			if said := sqltree.Fold(bindErr.Error()); strings.Contains(said, sqltree.Fold(fmt.Sprintf(`did you mean "%s"`, t.Name))) {
				message += fmt.Sprintf("\nDid you mean %s?", sqltree.Ident(t.Name))
			}
		}
	}
	if !strings.Contains(message, "\n") {
		message += "\n`edged tables` lists those that it has."
	}
	return &sqltree.Problem{Position: unknown.Position, Message: message}
}

// relocated moves a problem in rewritten text to the same name or call in the user's.
func relocated(err error, original, rewritten *sqltree.Node) error {
	p, ok := errors.AsType[*sqltree.Problem](err)
	if !ok {
		return err
	}
	moved := &sqltree.Problem{Position: -1, Message: p.Message}
	for n := range rewritten.All() {
		if n.Position() != p.Position || !n.IsColumn() && n.Function() == "" {
			continue
		}
		for m := range original.All() {
			if moved.Position < 0 && m.Function() == n.Function() && slices.Equal(m.Names(), n.Names()) {
				moved.Position = m.Position()
			}
		}
	}
	return moved
}

// located words a problem for the user: where it is, what, and DuckDB's suggestion.
func located(err error, text string) error {
	p, ok := errors.AsType[*sqltree.Problem](err)
	if !ok {
		return err
	}
	cause, suggestion, _ := strings.Cut(strings.TrimSpace(p.Message), "\n")
	cause = strings.TrimRight(cause, ".! ")
	remedy := strings.ReplaceAll(strings.TrimSpace(suggestion), "\t", "  ")
	if p.Position >= 0 && p.Position <= len(text) {
		before := text[:p.Position]
		start := strings.LastIndexByte(before, '\n') + 1
		rest, _, _ := strings.Cut(text[p.Position:], "\n")
		cause = fmt.Sprintf("line %d, column %d: %s", strings.Count(before, "\n")+1, utf8.RuneCountInString(before[start:])+1, cause)
		remedy = strings.TrimLeft(remedy+"\n"+excerpt([]rune(before[start:]), []rune(rest)), "\n")
	}
	return &fault.Error{Kind: fault.Invalid, Cause: cause, Remedy: remedy}
}

// excerpt shows the text around a position, with a caret under it.
func excerpt(before, after []rune) string {
	const around = 50
	before, after = before[max(0, len(before)-around):], after[:min(len(after), around)]
	line := strings.NewReplacer("\t", " ", "\r", "").Replace(string(before) + string(after))
	return "  " + line + "\n  " + strings.Repeat(" ", len(before)) + "^"
}
