package api

import (
	"context"

	"github.com/edged/edged/internal/sql/sqlparam"
)

// Param is a value for a query, which never becomes part of its text.
type Param = sqlparam.Param

// DescribeRequest is a query whose parameters need no values.
type DescribeRequest struct {
	QueryRequest
	// ParamsOnly leaves the columns out, which saves binding the query.
	ParamsOnly bool
}

// Description has the DuckDB types of a query's parameters, and its columns.
type Description struct {
	Params  []string
	Columns []Column
}

// Describe reads nothing but the tables' columns, as far as the token may see them.
func (s *Session) Describe(ctx context.Context, req DescribeRequest) (Description, error) {
	return read(ctx, s, func(ctx context.Context) (Description, error) {
		d, err := s.data.Queries.Describe(ctx, s.data.request(req.QueryRequest), !req.ParamsOnly)
		return Description{d.Params, columnsOf(d.Columns)}, err
	})
}
