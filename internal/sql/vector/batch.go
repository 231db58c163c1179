package vector

import (
	"slices"
)

// Batch is some rows. It may have rows and no columns.
type Batch struct {
	Columns []Vector
	Rows    int
}

// NewBatch returns one with no rows.
func NewBatch(types []Type) Batch {
	b := Batch{Columns: make([]Vector, len(types))}
	for i, t := range types {
		b.Columns[i].Type = t
	}
	return b
}

// Types returns those of its columns.
func (b Batch) Types() []Type {
	types := make([]Type, len(b.Columns))
	for i := range b.Columns {
		types[i] = b.Columns[i].Type
	}
	return types
}

// Pick returns some of its columns, which it shares.
func (b Batch) Pick(columns []int) Batch {
	picked := Batch{make([]Vector, len(columns)), b.Rows}
	for i, c := range columns {
		picked.Columns[i] = b.Columns[c]
	}
	return picked
}

// Take returns a copy of some rows.
func (b Batch) Take(rows []int32) Batch { return (*Arena)(nil).Take(b, rows) }

// Slice returns the rows from one up to another, which it shares.
func (b Batch) Slice(from, to int) Batch {
	part := Batch{make([]Vector, len(b.Columns)), to - from}
	for i := range b.Columns {
		part.Columns[i] = b.Columns[i].Slice(from, to)
	}
	return part
}

// Extend adds the rows of a batch with the same types. The zero batch takes any.
func (b *Batch) Extend(o Batch) {
	if b.Columns == nil {
		*b = Batch{NewBatch(o.Types()).Columns, b.Rows}
	}
	for i := range o.Columns {
		b.Columns[i].Extend(&o.Columns[i])
	}
	b.Rows += o.Rows
}

// Size returns about how many bytes it holds.
func (b Batch) Size() (size int) {
	for i := range b.Columns {
		size += b.Columns[i].Size()
	}
	return size
}

// All lists the rows of a batch that has so many.
func All(count int) []int32 {
	rows := make([]int32, count)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// Changes are rows that enter or leave a relation.
type Changes struct {
	Batch
	// At is each row's instant, and Diff how many copies of it enter then. That is negative if they leave.
	At, Diff []int64
}

// NewChanges returns none, of the given types.
func NewChanges(types []Type) Changes { return Changes{Batch: NewBatch(types)} }

// Take returns a copy of some rows.
func (c Changes) Take(rows []int32) Changes {
	return Changes{c.Batch.Take(rows), take(nil, c.At, rows), take(nil, c.Diff, rows)}
}

// Slice returns the rows from one up to another, which it shares.
func (c Changes) Slice(from, to int) Changes {
	return Changes{c.Batch.Slice(from, to), slice(c.At, from, to), slice(c.Diff, from, to)}
}

// Extend adds others with the same types. The zero value takes any.
func (c *Changes) Extend(o Changes) {
	c.Batch.Extend(o.Batch)
	c.At, c.Diff = append(c.At, o.At...), append(c.Diff, o.Diff...)
}

// Grow makes room for so many more.
func (c *Changes) Grow(count int) {
	for i := range c.Columns {
		c.Columns[i].Grow(count)
	}
	c.At, c.Diff = slices.Grow(c.At, count), slices.Grow(c.Diff, count)
}

// Add adds a row that [Batch.AppendRow] has encoded. It reports false if the bytes are no such row.
func (c *Changes) Add(row string, at, diff int64) bool {
	c.At, c.Diff = append(c.At, at), append(c.Diff, diff)
	return c.AddRow(row)
}

// Where returns the rows for which a test holds.
func (c Changes) Where(test func(row int) bool) Changes {
	first := 0
	for first < c.Rows && test(first) {
		first++
	}
	if first == c.Rows {
		return c
	}
	rows := All(c.Rows)[:first]
	for i := first + 1; i < c.Rows; i++ {
		if test(i) {
			rows = append(rows, int32(i))
		}
	}
	return c.Take(rows)
}

// Split returns the rows for which a test holds, and the others.
func (c Changes) Split(test func(row int) bool) (yes, no Changes) {
	yes = c.Where(test)
	if yes.Rows == c.Rows {
		return c, c.Slice(0, 0)
	}
	return yes, c.Where(func(row int) bool { return !test(row) })
}

// Negated returns the changes that undo them.
func (c Changes) Negated() Changes {
	diffs := make([]int64, c.Rows)
	for i, diff := range c.Diff {
		diffs[i] = -diff
	}
	c.Diff = diffs
	return c
}

// Sorted returns them by instant, and within one in the order that they have.
func (c Changes) Sorted() Changes {
	if slices.IsSorted(c.At) {
		return c
	}
	return c.Take(Order(c.At))
}

// Size returns about how many bytes they hold.
func (c Changes) Size() int { return c.Batch.Size() + 16*c.Rows }
