package engine

import (
	"context"
	"fmt"

	"github.com/edged/edged/internal/sql/catalog"
)

// Type returns DuckDB's own spelling of a type, which is safe to put in SQL.
func (b *Binder) Type(ctx context.Context, name string) (string, error) {
	if canonical, ok := b.types.Get(name); ok {
		return canonical, nil
	}
	text := "SELECT CAST(NULL AS " + name + ")"
	query, err := b.Parse(ctx, text)
	var columns []catalog.Column
	if err == nil {
		columns, err = describe(ctx, b.db, text)
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err != nil || len(columns) != 1 || query.Text("from_table", "type") != "EMPTY" {
		return "", fmt.Errorf("%q is not one of DuckDB's types", name)
	}
	b.types.Add(name, columns[0].Type)
	return columns[0].Type, nil
}

// ValidateTypes returns an error unless each column's type is spelled as DuckDB spells
// it. Columns from another node must pass this before they go into SQL.
func (b *Binder) ValidateTypes(ctx context.Context, columns []catalog.Column) error {
	for _, c := range columns {
		canonical, err := b.Type(ctx, c.Type)
		if err != nil {
			return err
		}
		if canonical != c.Type {
			return fmt.Errorf("%q is not how DuckDB spells a type", c.Type)
		}
	}
	return nil
}

// Common returns the type that holds the values of two valid ones, if there is one.
func (b *Binder) Common(ctx context.Context, x, y string) (string, bool) {
	columns, err := describe(ctx, b.db, fmt.Sprintf("SELECT coalesce(CAST(NULL AS %s), CAST(NULL AS %s))", x, y))
	if err != nil {
		return "", false
	}
	return columns[0].Type, true
}
