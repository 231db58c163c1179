//go:build cgo

package engine

import (
	"database/sql"
	"net/url"

	"github.com/duckdb/duckdb-go/v2"
)

// Available says whether this build has DuckDB.
const Available = true

func openDuckDB(settings url.Values) (*sql.DB, error) {
	connector, err := duckdb.NewConnector("?"+settings.Encode(), nil)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
