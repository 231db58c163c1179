// Package bind checks a parsed query against the cluster's tables, and finds the types of
// its parameters and columns. It works in a DuckDB that holds only empty stubs of the
// tables. A mistake in the SQL is a [*sqltree.Problem], reworded where DuckDB's words would mislead.
package bind

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Query returns the tree to split, and the columns of the answer. The text is the user's,
// or empty if the tree has departed from it.
func Query(stubs engine.Stubs, tables catalog.Catalog, text string, tree *sqltree.Node) (*sqltree.Node, []catalog.Column, error) {
	resolved, err := resolveNames(stubs, tables, text, tree)
	if err != nil {
		return nil, nil, err
	}
	read := resolve.Tables(resolved, tables)
	for _, t := range read {
		if len(t.Columns) == 0 {
			return nil, nil, query.Unavailable(t, t.Parts[0].Copies[0])
		}
	}
	exposed, err := resolve.Expose(resolved, tables, stubs)
	if err != nil {
		return nil, nil, err
	}
	printed, err := stubs.Print(exposed)
	if err != nil {
		return nil, nil, err
	}
	// An error's position is right only in the user's own text, so that is bound where it can be.
	if exposed == resolved && text != "" && !tree.Contains(resolve.InPublic) {
		err = stubs.Bind(text, tree)
	} else {
		err = bindRewritten(stubs, printed[0], exposed, tree)
	}
	if err != nil {
		return nil, nil, explainMismatch(err, tree, read)
	}
	columns, err := stubs.Describe(printed[0])
	return exposed, columns, err
}

// resolveNames is [resolve.Query], with advice for a table that is unknown.
func resolveNames(stubs engine.Stubs, tables catalog.Catalog, text string, tree *sqltree.Node) (*sqltree.Node, error) {
	resolved, err := resolve.Query(tree, tables, stubs)
	unknown, ok := errors.AsType[*resolve.UnknownTable](err)
	if !ok {
		return resolved, err
	}
	if printed, err := stubs.Print(tree); err == nil && text == "" {
		text = printed[0]
	}
	return nil, unknownTable(unknown, stubs.Bind(text, tree), tables)
}

// bindRewritten binds a rewritten query, and moves a problem in it to the same name or call in the original.
func bindRewritten(stubs engine.Stubs, text string, rewritten, original *sqltree.Node) error {
	err := stubs.Bind(text, rewritten)
	p, ok := errors.AsType[*sqltree.Problem](err)
	if !ok {
		return err
	}
	moved := &sqltree.Problem{Position: -1, Message: p.Message}
	for n := range stubs.Reparse(text).All() {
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
