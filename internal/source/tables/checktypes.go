package tables

import (
	"context"
	"slices"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/privacy"
)

// CheckTypes refuses the column types that [Set.Prepare] would, with no engine
// open. A build without DuckDB cannot tell, and refuses none.
func CheckTypes(ctx context.Context, specs []tablespec.Table, origin tablespec.Origin) error {
	if !engine.Available || !slices.ContainsFunc(specs, func(s tablespec.Table) bool { return len(s.Types) > 0 }) {
		return nil
	}
	return engine.WithBinder(func(b *engine.Binder) error {
		_, err := (&Set{binder: b}).Prepare(ctx, specs, origin, privacy.Member{})
		return err
	})
}
