package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// openInstance starts a DuckDB in memory with the given settings, and runs a trusted script in it.
func openInstance(own url.Values, setup string) (*sql.DB, error) {
	settings := url.Values{
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"allow_persistent_secrets":     {"false"},
		// With the ballast below, this makes the caller's thread the first to use it: see sweeper.
		"threads": {"1"},
		// One query's internal error must not end every later one.
		"disable_database_invalidation": {"true"},
	}
	maps.Copy(settings, own)
	db, err := openDuckDB(settings)
	if err != nil {
		return nil, cannotStart(err)
	}
	if _, err := db.Exec(makeBallast + dropBallast + setup); err != nil {
		return nil, errors.Join(cannotStart(err), db.Close())
	}
	return db, nil
}

func cannotStart(err error) error { return fmt.Errorf("cannot start DuckDB: %w", err) }

// seal returns the script that cuts an instance off from files for good, and locks every setting but some.
func seal(except ...string) string {
	names := make([]string, len(except))
	for i, name := range except {
		names[i] = sqltree.Literal(name)
	}
	return "SET temp_directory = ''; SET enable_external_access = false; SET allowed_configs = [" + strings.Join(names, ", ") + "]; SET lock_configuration = true"
}

// eachRow runs a statement, and calls each for every row.
func eachRow(ctx context.Context, db *sql.DB, text string, each func(*sql.Rows) error, args ...any) error {
	rows, err := db.QueryContext(ctx, text, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// texts runs a query of one text column.
func texts(ctx context.Context, db *sql.DB, text string, args ...any) ([]string, error) {
	var values []string
	err := eachRow(ctx, db, text, func(rows *sql.Rows) error {
		var value string
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	}, args...)
	if err != nil {
		return nil, err
	}
	return values, nil
}

// describe binds a query without running it. The text must be one statement.
func describe(ctx context.Context, db *sql.DB, text string) ([]catalog.Column, error) {
	var columns []catalog.Column
	err := eachRow(ctx, db, "DESCRIBE "+text, func(rows *sql.Rows) error {
		var c catalog.Column
		var rest sql.NullString
		err := rows.Scan(&c.Name, &c.Type, &rest, &rest, &rest, &rest)
		columns = append(columns, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	return columns, nil
}
