package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/lineage"
	"github.com/edged/edged/internal/sql/sqltree"
)

// plan binds one statement, and returns its plan before any optimisation.
func (b *Binder) plan(ctx context.Context, text string) (*sqltree.Node, error) {
	doc, err := b.serialize(ctx, "json_serialize_plan(CAST(? AS VARCHAR), optimize := false, skip_default := true, "+compact+")", text)
	if err != nil {
		return nil, err
	}
	if len(doc.Items("plans")) != 1 {
		return nil, refuse("the query is not one statement")
	}
	return doc.Items("plans")[0], nil
}

// inspect binds a statement and walks its plan, where views and macros can hide
// nothing. It may read generators, and the stubs if that is allowed. The query is
// the part of the text that has passed the check of its syntax.
func (b *Binder) inspect(ctx context.Context, text string, query *sqltree.Node, stubs bool) error {
	plan, planErr := b.plan(ctx, text)
	if planErr == nil {
		return inspectOperator(plan, stubs)
	}
	// DuckDB cannot write out some plans that it can run, such as those of WITH ORDINALITY.
	// The check of the syntax is then enough, unless a macro could hide a read from it.
	if query.Contains(func(n *sqltree.Node) bool { return b.Kind(n.Function())&sqltree.Opaque != 0 }) {
		return planErr
	}
	switch _, err := describe(ctx, b.db, text); {
	case err == nil:
		return nil
	case isOutOfMemory(err.Error()):
		return refuse(tooLargeToBind)
	}
	return planErr
}

func inspectOperator(op *sqltree.Node, stubs bool) error {
	name := strings.TrimPrefix(op.Type(), "LOGICAL_")
	path := op.Texts("qname", "path")
	switch {
	case name != "GET":
		if !lineage.Knows(name) {
			return refuse("the query needs the operator %s, which edged does not run", name)
		}
	case len(path) > 0 && sqltree.IsGenerator(path[len(path)-1]):
	case !stubs || !slices.Equal(path, []string{"seq_scan"}):
		return refuse("the query reads a node's own state through %s, which is closed to queries", strings.Join(path, "."))
	}
	for _, child := range op.Items("children") {
		if err := inspectOperator(child, stubs); err != nil {
			return err
		}
	}
	return nil
}
