package engine

import (
	"context"
	"fmt"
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
	plan, err := b.plan(ctx, text)
	if err != nil {
		// DuckDB cannot write out some plans that it can run, such as those of WITH
		// ORDINALITY. Only a macro could hide a read from the syntax.
		if !query.Contains(func(n *sqltree.Node) bool { return b.Kind(n.Function())&sqltree.Opaque != 0 }) {
			if _, failure := describe(ctx, b.db, text); failure == nil {
				return nil
			} else if ClassOf(classify(failure)) == OutOfMemory {
				return refuse(tooLargeToBind)
			}
		}
		return err
	}
	return inspectOperator(plan, stubs)
}

func refuse(format string, args ...any) error {
	return &sqltree.Problem{Position: -1, Message: fmt.Sprintf(format, args...)}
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
