package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/privacy"
)

// CheckTypes refuses the column types that [Tables.Prepare] would, with no engine
// open. A build without DuckDB cannot tell, and refuses none.
func CheckTypes(ctx context.Context, cfg *config.Config) error {
	if !Available || !slices.ContainsFunc(cfg.Tables, func(t config.Table) bool { return len(t.Types) > 0 }) {
		return nil
	}
	binder, err := newBinder()
	if err != nil {
		return fmt.Errorf("cannot start DuckDB: %w", err)
	}
	_, err = (&Tables{binder: binder}).Prepare(ctx, cfg, privacy.Member{})
	return errors.Join(err, binder.db.Close())
}
