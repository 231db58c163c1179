//go:build cgo

// Package oracle is one plain DuckDB that holds all the data. Tests and
// benchmarks compare the cluster's answers with its answers.
package oracle

import (
	"database/sql"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
)

// Null stands for NULL in an Answer.
const Null = "\x00NULL"

// Oracle is an empty database in memory.
type Oracle struct{ *sql.DB }

// Open returns a new database.
func Open() (*Oracle, error) {
	connector, err := duckdb.NewConnector("?autoinstall_known_extensions=false&autoload_known_extensions=false", nil)
	if err != nil {
		return nil, err
	}
	return &Oracle{sql.OpenDB(connector)}, nil
}

// Answer is a result, with each value as DuckDB prints it.
type Answer struct {
	Columns []string
	Rows    [][]string
}

// Add appends a row in which nil is NULL.
func (a *Answer) Add(row []*string) {
	cells := make([]string, len(row))
	for i, cell := range row {
		cells[i] = Null
		if cell != nil {
			cells[i] = *cell
		}
	}
	a.Rows = append(a.Rows, cells)
}

// Ask runs a query.
func (o *Oracle) Ask(query string) (Answer, error) {
	query = strings.TrimRight(query, "; \n")
	var a Answer
	described, err := o.text("DESCRIBE " + query)
	if err != nil {
		return a, err
	}
	var names []string
	for i, row := range described.Rows {
		a.Columns = append(a.Columns, row[0])
		names = append(names, "c"+strconv.Itoa(i))
	}
	rows, err := o.text(fmt.Sprintf("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (%s\n) AS answer(%s)", query, strings.Join(names, ", ")))
	a.Rows = rows.Rows
	return a, err
}

func (o *Oracle) text(query string) (a Answer, err error) {
	rows, err := o.Query(query)
	if err != nil {
		return a, err
	}
	defer rows.Close()
	a.Columns, err = rows.Columns()
	if err != nil {
		return a, err
	}
	for rows.Next() {
		row, into := make([]*string, len(a.Columns)), make([]any, len(a.Columns))
		for i := range into {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return a, err
		}
		a.Add(row)
	}
	return a, rows.Err()
}

var lastOrder = regexp.MustCompile(`(?is)\bORDER\s+BY\b([^()]|\([^()]*\))*$`)

// Ordered reports whether a query ends in an ORDER BY of its own.
func Ordered(query string) bool { return lastOrder.MatchString(query) }

// Differs returns the first difference between two answers, or "". Floating-point
// sums depend on the order of their terms, so those agree to 11 digits.
func (a Answer) Differs(want Answer, ordered bool) string {
	if !slices.Equal(a.Columns, want.Columns) {
		return fmt.Sprintf("the columns are %q, want %q", a.Columns, want.Columns)
	}
	if len(a.Rows) != len(want.Rows) {
		return fmt.Sprintf("%d rows, want %d", len(a.Rows), len(want.Rows))
	}
	got, wanted := a.Rows, want.Rows
	if !ordered {
		got, wanted = sorted(got), sorted(wanted)
	}
	for i := range got {
		if !slices.EqualFunc(got[i], wanted[i], same) {
			return fmt.Sprintf("row %d is %q, want %q", i+1, got[i], wanted[i])
		}
	}
	return ""
}

// long reports whether a number has so many digits that it must be floating point.
func long(cell string) bool { return len(cell) >= 15 && strings.Contains(cell, ".") }

func same(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return a == b || (long(a) || long(b)) && errA == nil && errB == nil && math.Abs(x-y) <= 1e-11*max(math.Abs(x), 1)
}

// sorted orders rows with their numbers rounded, so that a last digit that differs does not move one.
func sorted(rows [][]string) [][]string {
	type keyed struct{ key, row []string }
	list := make([]keyed, len(rows))
	for i, row := range rows {
		list[i] = keyed{slices.Clone(row), row}
		for j, cell := range row {
			if f, err := strconv.ParseFloat(cell, 64); err == nil && strings.Contains(cell, ".") {
				list[i].key[j] = strconv.FormatFloat(f, 'g', 8, 64)
			}
		}
	}
	slices.SortFunc(list, func(a, b keyed) int { return slices.Compare(a.key, b.key) })
	out := make([][]string, len(rows))
	for i, k := range list {
		out[i] = k.row
	}
	return out
}
