package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
)

// maxProgramWidth is the most inputs of a program, and the most expressions.
const maxProgramWidth = 4096

// CheckProgram proves of an untrusted program that each SQL is one scalar expression of its declared type, over
// its inputs alone. Checked programs with the same inputs and zone may be concatenated. It remembers those that pass.
func (b *Binder) CheckProgram(ctx context.Context, p vector.Program) error {
	key := keyOf(p)
	if _, ok := b.programs.Get(key); ok {
		return nil
	}
	if err := b.checkProgram(ctx, p); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("a program was rejected: %w", err))
	}
	b.programs.Add(key, struct{}{})
	return nil
}

func (b *Binder) checkProgram(ctx context.Context, p vector.Program) error {
	switch {
	case len(p.SQL) != len(p.Outputs):
		return errUntyped
	case max(len(p.Inputs), len(p.SQL)) > maxProgramWidth:
		return refuse("it has more than %d inputs or expressions", maxProgramWidth)
	}
	if err := b.checkVectorTypes(ctx, slices.Concat(p.Inputs, p.Outputs)); err != nil {
		return err
	}
	if _, err := b.db.ExecContext(ctx, "SELECT timezone(?, TIMESTAMP '2001-01-01')", cmp.Or(p.Zone, "UTC")); err != nil {
		return bindProblem(err)
	}
	if len(p.SQL) == 0 {
		return nil
	}
	// Each expression is bound over a row of NULLs. There is a column even if it has no input.
	names, row := make([]string, len(p.Inputs)), []string{"NULL"}
	for i, t := range p.Inputs {
		names[i] = fmt.Sprint("c", i)
		row = append(row, fmt.Sprintf("CAST(NULL AS %s) AS %s", t.Name, names[i]))
	}
	for _, expr := range p.SQL {
		if err := b.checkScalar(ctx, expr, names); err != nil {
			return err
		}
	}
	columns, err := describe(ctx, b.db, fmt.Sprintf("SELECT (%s\n) FROM (SELECT %s)", strings.Join(p.SQL, "\n), ("), strings.Join(row, ", ")))
	if err != nil {
		return bindProblem(err)
	}
	if len(columns) != len(p.SQL) {
		return refuse("an expression gives several columns")
	}
	for i, c := range columns {
		if c.Type != p.Outputs[i].Name && c.Type != sqltype.Null {
			return refuse("an expression is of type %s, and not %s", c.Type, p.Outputs[i].Name)
		}
	}
	return nil
}

func (b *Binder) checkVectorTypes(ctx context.Context, types []vector.Type) error {
	columns := make([]catalog.Column, len(types))
	for i, t := range types {
		if known, ok := vector.TypeOf(t.Name); !ok || known != t {
			return refuse("no vector holds the type %.80q", t.Name)
		}
		columns[i].Type = t.Name
	}
	return b.ValidateTypes(ctx, columns)
}

// checkScalar returns an error unless a text is one expression, whose value depends on the named columns of one row.
func (b *Binder) checkScalar(ctx context.Context, text string, names []string) error {
	// What parses both bare and in brackets closes no bracket early, and has no clause after it.
	bare, err := b.parse(ctx, "SELECT "+text, fragmentSize, sqltree.Guard)
	if err != nil {
		return err
	}
	bracketed, err := b.parse(ctx, "SELECT ("+text+"\n)", fragmentSize, sqltree.Guard)
	if err != nil {
		return err
	}
	if len(bare.Items("select_list")) != 1 || sqltree.Shape(bare) != sqltree.Shape(bracketed) {
		return refuse("a text is not one expression")
	}
	expr := bracketed.Items("select_list")[0]
	for n := range expr.All() {
		names = append(slices.Clip(names), sqltree.LambdaParameters(n)...)
		if what := b.beyondRow(n, names); what != "" {
			return refuse("an expression has %s", what)
		}
	}
	return nil
}

// beyondRow says how a node of an expression depends on more than the named values, or is "".
func (b *Binder) beyondRow(n *sqltree.Node, names []string) string {
	kind := b.Kind(n.Function())
	switch class := n.Class(); {
	case class == "SUBQUERY", kind&sqltree.Opaque != 0:
		return "a subquery"
	case class == "WINDOW":
		return "a window function"
	case class == "STAR":
		return "a star or COLUMNS"
	case class == "POSITIONAL_REFERENCE":
		return "a column by its position"
	case kind&sqltree.Aggregate != 0:
		return "an aggregate"
	case kind&sqltree.Unnest != 0:
		return "an unnest"
	case kind&sqltree.Clock != 0 && (n.Function() != "age" || len(n.Args()) != 2):
		return "a reading of the clock"
	case !n.IsColumn():
		return ""
	}
	name := sqltree.Fold(n.Names()[0])
	switch {
	// A lambda's parameter of such a name would not hide the clock outside the lambda.
	case sqltree.IsValueFunction(name):
		return "a reading of the clock"
	case !slices.ContainsFunc(names, func(known string) bool { return sqltree.Same(known, name) }):
		return "a column that is no input"
	}
	return ""
}
