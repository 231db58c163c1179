//go:build !cgo

package engine

import (
	"database/sql"
	"errors"
	"net/url"
)

// Available says whether this build has DuckDB.
const Available = false

func openDuckDB(url.Values) (*sql.DB, error) {
	return nil, errors.New("this build has no SQL engine")
}

// Trim has nothing to return in this build.
func Trim() {}
