package vector

// Merge interleaves two sorted runs of changes with the same types. At one instant, those of the first come first.
func Merge(a, b Changes) Changes {
	switch {
	case a.Rows == 0:
		return b
	case b.Rows == 0:
		return a
	}
	fromA := make([]bool, a.Rows+b.Rows)
	for i, j := 0, 0; i < a.Rows; {
		if j == b.Rows || a.At[i] <= b.At[j] {
			fromA[i+j] = true
			i++
		} else {
			j++
		}
	}
	merged := Changes{Batch{make([]Vector, len(a.Columns)), len(fromA)}, weave(a.At, b.At, fromA), weave(a.Diff, b.Diff, fromA)}
	for i := range merged.Columns {
		v, o := &a.Columns[i], &b.Columns[i]
		merged.Columns[i] = Vector{
			v.Type, weave(v.Nulls, o.Nulls, fromA), weave(v.Ints, o.Ints, fromA),
			weave(v.Floats, o.Floats, fromA), weave(v.Wides, o.Wides, fromA), weave(v.Texts, o.Texts, fromA),
		}
	}
	return merged
}

// weave takes each value from the front of one of two lists. An empty one gives zeros, as Nulls does.
func weave[T any](a, b []T, fromA []bool) []T {
	if len(a)+len(b) == 0 {
		return nil
	}
	woven := make([]T, len(fromA))
	for i, first := range fromA {
		switch {
		case first && len(a) > 0:
			woven[i], a = a[0], a[1:]
		case !first && len(b) > 0:
			woven[i], b = b[0], b[1:]
		}
	}
	return woven
}
