package tpch

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Reference is one DuckDB's answer to a query without its LIMIT. It has the
// rows past the limit because any of them that ties with the last may take its place.
type Reference struct {
	rows [][]string
	// count is how many rows an answer has.
	count int
	types []string
	// order has the columns of the ORDER BY.
	order []int
}

var (
	lastLimit = regexp.MustCompile(`(?i)\s+LIMIT\s+(\d+)\s*$`)
	lastOrder = regexp.MustCompile(`(?i)\bORDER\s+BY\s([^()]*)$`)
)

func cutLimit(sql string) (unlimited string, limit int) {
	m := lastLimit.FindStringSubmatch(sql)
	if m == nil {
		return sql, math.MaxInt
	}
	limit, _ = strconv.Atoi(m[1]) // digits alone, and too many give the largest int
	return strings.TrimSuffix(sql, m[0]), limit
}

func orderColumns(sql string, columns []string) (order []int, err error) {
	m := lastOrder.FindStringSubmatch(sql)
	if m == nil {
		return nil, nil
	}
	for term := range strings.SplitSeq(m[1], ",") {
		name := word.FindString(term)
		i := slices.Index(columns, name)
		if i < 0 {
			return nil, fmt.Errorf("the query sorts by %s, which its answer does not show", name)
		}
		order = append(order, i)
	}
	return order, nil
}

// Check returns the first fault in an answer. Rows that tie may come in any order.
func (r Reference) Check(got [][]string) error {
	if len(got) != r.count {
		return fmt.Errorf("%d rows, want %d", len(got), r.count)
	}
	var tied [][]string // the rows that may come next
	for i, row := range got {
		if len(tied) == 0 {
			end := i + 1
			for end < len(r.rows) && r.tie(r.rows[i], r.rows[end]) {
				end++
			}
			tied = slices.Clone(r.rows[i:end])
		}
		match := slices.IndexFunc(tied, func(want []string) bool { return r.sameRow(row, want) })
		if match < 0 {
			return fmt.Errorf("row %d is %q, want %q", i+1, row, tied[0])
		}
		tied = slices.Delete(tied, match, match+1)
	}
	return nil
}

func (r Reference) tie(a, b []string) bool {
	return !slices.ContainsFunc(r.order, func(i int) bool { return !sameValue(a[i], b[i], r.types[i]) })
}

func (r Reference) sameRow(got, want []string) bool {
	if len(got) != len(want) {
		return false
	}
	for i := range want {
		if !sameValue(got[i], want[i], r.types[i]) {
			return false
		}
	}
	return true
}

// sameValue compares by DuckDB's type for the column. Where that is DOUBLE, sums
// depend on the order of their terms, and PostgreSQL computes in decimals.
func sameValue(got, want, typ string) bool {
	switch {
	case got == want:
		return true
	case typ == "DOUBLE":
		x, errX := strconv.ParseFloat(got, 64)
		y, errY := strconv.ParseFloat(want, 64)
		return errX == nil && errY == nil && math.Abs(x-y) <= 1e-11*math.Abs(y)
	case strings.HasPrefix(typ, "DECIMAL"):
		x, okX := new(big.Rat).SetString(got)
		y, okY := new(big.Rat).SetString(want)
		return okX && okY && x.Cmp(y) == 0
	}
	return false
}
