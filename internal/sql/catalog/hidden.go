package catalog

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// The hidden columns, which a query can name but which are not in *.
const (
	// NodeColumn names each row's shard.
	NodeColumn = "_node"
	// EventTime is the time of a stream's event, and EventArrival when its node received it.
	// Both have the label of the stream's time column.
	EventTime    = "_time"
	EventArrival = "_arrived"
)

// HiddenNames lists them.
var HiddenNames = []string{EventTime, EventArrival, NodeColumn}

// timeColumns returns a stream's hidden times, but for one whose name a real column has.
func timeColumns(declared []Column) (hidden []Column) {
	for _, name := range []string{EventTime, EventArrival} {
		if Find(declared, name) < 0 {
			hidden = append(hidden, Column{Name: name, Type: "TIMESTAMP WITH TIME ZONE"})
		}
	}
	return hidden
}

// HiddenColumns returns those that a scan of the shard can give beside its Columns.
func (s Shard) HiddenColumns() []Column {
	if !s.Stream {
		return nil
	}
	return timeColumns(s.Columns)
}

// HiddenColumns returns the table's. NodeColumn is the last.
func (t *Table) HiddenColumns() (hidden []Column) {
	if t.IsStream() {
		hidden = timeColumns(t.Columns)
	}
	for i := range hidden {
		for _, part := range t.Parts {
			hidden[i].Distinct += part.Rows()
		}
	}
	return append(hidden, Column{Name: NodeColumn, Type: "VARCHAR", Distinct: uint64(len(t.Parts))})
}

// AllColumns returns the table's Columns, and then its hidden ones.
func (t *Table) AllColumns() []Column { return slices.Concat(t.Columns, t.HiddenColumns()) }

// Column returns the one of AllColumns with an index.
func (t *Table) Column(index int) Column {
	if index < len(t.Columns) {
		return t.Columns[index]
	}
	return t.HiddenColumns()[index-len(t.Columns)]
}

// ColumnsAt returns the columns in which one of the table's shards has values, hidden or not.
func (t *Table) ColumnsAt(s Shard) []Column {
	// A real column of another shard takes the name.
	return slices.Concat(s.Columns, slices.DeleteFunc(s.HiddenColumns(), func(c Column) bool { return Find(t.Columns, c.Name) >= 0 }))
}

// IsTimeAt reports whether one of the table's columns has the times of a shard's events.
func (t *Table) IsTimeAt(s Shard, column string) bool {
	isHidden := sqltree.Same(column, EventTime) && Find(t.Columns, column) < 0
	return s.Stream && (isHidden || s.Time != "" && sqltree.Same(column, s.Time))
}
