package vector

import (
	"cmp"
	"slices"
	"strings"
)

// Vector is a column. Only the slice of its type's form is used, and that has a zero for each NULL.
// Vectors share their slices freely, so only whoever is building one may change it.
type Vector struct {
	Type Type
	// Nulls is nil, or has an entry for each value.
	Nulls  []bool
	Ints   []int64
	Floats []float64
	Wides  []Int128
	// Texts may be parts of one large string, so clone one that is to be kept for long.
	Texts []string
}

// Repeat returns a vector of one value.
func Repeat(t Type, value Value, count int) Vector {
	v := Vector{Type: t}
	v.Grow(count)
	for range count {
		v.Append(value)
	}
	return v
}

// Len returns the number of values.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Floats) + len(v.Wides) + len(v.Texts) }

// IsNull reports whether a value is.
func (v *Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls[i] }

// Value returns one.
func (v *Vector) Value(i int) Value {
	switch {
	case v.IsNull(i):
		return Value{Null: true}
	case v.Type.Form == Int:
		return Value{Int: v.Ints[i]}
	case v.Type.Form == Float:
		return Value{Float: v.Floats[i]}
	case v.Type.Form == Wide:
		return Value{Wide: v.Wides[i]}
	}
	return Value{Text: v.Texts[i]}
}

// Grow makes room for so many more values.
func (v *Vector) Grow(count int) {
	switch v.Type.Form {
	case Int:
		v.Ints = slices.Grow(v.Ints, count)
	case Float:
		v.Floats = slices.Grow(v.Floats, count)
	case Wide:
		v.Wides = slices.Grow(v.Wides, count)
	case Text:
		v.Texts = slices.Grow(v.Texts, count)
	}
}

// markNull notes whether the value that is about to be added is NULL.
func (v *Vector) markNull(null bool) {
	if null && v.Nulls == nil {
		v.Nulls = make([]bool, v.Len(), v.Len()+1)
	}
	if v.Nulls != nil {
		v.Nulls = append(v.Nulls, null)
	}
}

// Append adds a value.
func (v *Vector) Append(value Value) {
	v.markNull(value.Null)
	switch v.Type.Form {
	case Int:
		v.Ints = append(v.Ints, value.Int)
	case Float:
		v.Floats = append(v.Floats, value.Float)
	case Wide:
		v.Wides = append(v.Wides, value.Wide)
	case Text:
		v.Texts = append(v.Texts, value.Text)
	}
}

// Extend adds all the values of another vector of its type.
func (v *Vector) Extend(o *Vector) {
	if o.Nulls != nil && v.Nulls == nil {
		v.Nulls = make([]bool, v.Len(), v.Len()+o.Len())
	}
	if o.Nulls != nil {
		v.Nulls = append(v.Nulls, o.Nulls...)
	} else if v.Nulls != nil {
		v.Nulls = append(v.Nulls, make([]bool, o.Len())...)
	}
	v.Ints, v.Floats = append(v.Ints, o.Ints...), append(v.Floats, o.Floats...)
	v.Wides, v.Texts = append(v.Wides, o.Wides...), append(v.Texts, o.Texts...)
}

// Take returns a copy of the values at some rows.
func (v *Vector) Take(rows []int32) Vector { return v.take(nil, rows) }

func (v *Vector) take(a *Arena, rows []int32) Vector {
	return Vector{v.Type, take(a, v.Nulls, rows), take(a, v.Ints, rows), take(a, v.Floats, rows), take(a, v.Wides, rows), take(a, v.Texts, rows)}
}

func take[T element](a *Arena, values []T, rows []int32) []T {
	if len(values) == 0 {
		return nil
	}
	taken := Lend[T](a, len(rows))[:len(rows)]
	for i, row := range rows {
		taken[i] = values[row]
	}
	return taken
}

// Slice returns the values from one row up to another. To append to it leaves v alone.
func (v *Vector) Slice(from, to int) Vector {
	return Vector{v.Type, slice(v.Nulls, from, to), slice(v.Ints, from, to), slice(v.Floats, from, to), slice(v.Wides, from, to), slice(v.Texts, from, to)}
}

func slice[T any](values []T, from, to int) []T {
	if len(values) == 0 {
		return nil
	}
	return values[from:to:to]
}

// Compare orders one of its values and one of another vector of its type, with NULL last.
func (v *Vector) Compare(i int, o *Vector, j int) int {
	switch {
	case v.IsNull(i) || o.IsNull(j):
		return compareNulls(v.IsNull(i), o.IsNull(j))
	case v.Type.Form == Int:
		return cmp.Compare(v.Ints[i], o.Ints[j])
	case v.Type.Form == Float:
		return CompareFloats(v.Floats[i], o.Floats[j])
	case v.Type.Form == Wide:
		return v.Wides[i].Compare(o.Wides[j])
	}
	return strings.Compare(v.Texts[i], o.Texts[j])
}

// Size returns about how many bytes it holds.
func (v *Vector) Size() int {
	size := len(v.Nulls) + 8*(len(v.Ints)+len(v.Floats)) + 16*(len(v.Wides)+len(v.Texts))
	for _, text := range v.Texts {
		size += len(text)
	}
	return size
}
