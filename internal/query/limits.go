package query

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/sqlparam"
)

const (
	// MaxSQL is the most bytes in a query.
	MaxSQL = 256 << 10
	// MaxParams is the most parameters of a query.
	MaxParams = 4096
)

// The errors for a query that is past those limits.
var (
	ErrTooLong    = fault.New(fault.Invalid, "the query is longer than %d KiB", MaxSQL>>10).Fix("Put long lists of values in a table.")
	ErrManyParams = fault.New(fault.Invalid, "the query has more than %d parameters", MaxParams).Fix("Pass a list as one, with = ANY($1).")
)

// CheckSize refuses a text or parameters that no node would take.
func CheckSize(text string, params []sqlparam.Param) error {
	switch {
	case len(text) > MaxSQL:
		return ErrTooLong
	case len(params) > MaxParams:
		return ErrManyParams
	}
	return Locate(sqlparam.Check(params), text)
}
