package vector

// Merge interleaves two sorted runs of changes with the same types. At one instant, those of x come first.
// If either has none, the other is returned as it is.
func (a *Arena) Merge(x, y Changes) Changes {
	switch {
	case x.Rows == 0:
		return y
	case y.Rows == 0:
		return x
	}
	// Each row has its place in the result.
	p := places{a, Lend[int32](a, x.Rows)[:x.Rows], Lend[int32](a, y.Rows)[:y.Rows]}
	for i, j := 0, 0; i+j < x.Rows+y.Rows; {
		if j == y.Rows || i < x.Rows && x.At[i] <= y.At[j] {
			p.x[i] = int32(i + j)
			i++
		} else {
			p.y[j] = int32(i + j)
			j++
		}
	}
	merged := Changes{Batch{make([]Vector, len(x.Columns)), x.Rows + y.Rows}, weave(p, x.At, y.At), weave(p, x.Diff, y.Diff)}
	for i := range merged.Columns {
		v, o := &x.Columns[i], &y.Columns[i]
		merged.Columns[i] = Vector{
			v.Type, weave(p, v.Nulls, o.Nulls), weave(p, v.Ints, o.Ints), weave(p, v.Floats, o.Floats), weave(p, v.Wides, o.Wides), weave(p, v.Texts, o.Texts),
		}
	}
	return merged
}

type places struct {
	arena *Arena
	x, y  []int32
}

// weave puts the values of two lists in their places. An empty one gives zeros, as Nulls does.
func weave[T element](p places, x, y []T) []T {
	if len(x)+len(y) == 0 {
		return nil
	}
	count := len(p.x) + len(p.y)
	woven := Lend[T](p.arena, count)[:count]
	if len(x)+len(y) < count {
		clear(woven)
	}
	for i, value := range x {
		woven[p.x[i]] = value
	}
	for i, value := range y {
		woven[p.y[i]] = value
	}
	return woven
}
