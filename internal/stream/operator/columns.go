package operator

import (
	"math"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// addInt and addFloat are Append for the hot paths.
func addInt(v *vector.Vector, n int64) {
	v.Ints = append(v.Ints, n)
	if v.Nulls != nil {
		v.Nulls = append(v.Nulls, false)
	}
}

func addFloat(v *vector.Vector, f float64) {
	v.Floats = append(v.Floats, f)
	if v.Nulls != nil {
		v.Nulls = append(v.Nulls, false)
	}
}

func grow(columns []vector.Vector, rows int) {
	for i := range columns {
		columns[i].Grow(rows)
	}
}

func bigints(values []int64) vector.Vector { return vector.Vector{Type: vector.Bigint, Ints: values} }

// withColumn returns a batch with one more.
func withColumn(b vector.Batch, column vector.Vector) vector.Batch {
	return vector.Batch{Columns: append(slices.Clip(b.Columns), column), Rows: b.Rows}
}

func hasNull(b vector.Batch, row int) bool {
	for i := range b.Columns {
		if b.Columns[i].IsNull(row) {
			return true
		}
	}
	return false
}

// noRow stands for a row of NULLs in a list of rows.
const noRow = -1

// takePadded is Take for a list that may have noRow.
func takePadded(b vector.Batch, rows []int32) vector.Batch {
	if !slices.Contains(rows, noRow) {
		return b.Take(rows)
	}
	taken := vector.Batch{Columns: make([]vector.Vector, len(b.Columns)), Rows: len(rows)}
	for c := range b.Columns {
		from, to := &b.Columns[c], &taken.Columns[c]
		to.Type, to.Nulls = from.Type, make([]bool, len(rows))
		for i, row := range rows {
			to.Nulls[i] = row == noRow || from.IsNull(int(row))
		}
		switch from.Type.Form {
		case vector.Int:
			to.Ints = gather(from.Ints, rows)
		case vector.Float:
			to.Floats = gather(from.Floats, rows)
		case vector.Wide:
			to.Wides = gather(from.Wides, rows)
		case vector.Text:
			to.Texts = gather(from.Texts, rows)
		}
	}
	return taken
}

// gather returns the values at some rows, and zero for noRow.
func gather[T any](values []T, rows []int32) []T {
	gathered := make([]T, len(rows))
	for i, row := range rows {
		if row != noRow {
			gathered[i] = values[row]
		}
	}
	return gathered
}

// canonical returns a vector in which values that group together are the same: it has no -0, and one NaN.
func canonical(v vector.Vector) vector.Vector {
	if !slices.ContainsFunc(v.Floats, func(f float64) bool { return math.IsNaN(f) || math.Float64bits(f) == signBit }) {
		return v
	}
	v.Floats = slices.Clone(v.Floats)
	for i, f := range v.Floats {
		if math.IsNaN(f) {
			v.Floats[i] = math.NaN()
		} else if f == 0 {
			v.Floats[i] = 0
		}
	}
	return v
}

// pickCanonical returns some columns, each made canonical.
func pickCanonical(b vector.Batch, columns []int) vector.Batch {
	picked := b.Pick(columns)
	for i, v := range picked.Columns {
		picked.Columns[i] = canonical(v)
	}
	return picked
}
