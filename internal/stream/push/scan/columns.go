package scan

import (
	"slices"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// columns is the union of those that a cohort's feeds read. Each keeps its slot while any reads it.
type columns struct {
	slots []column
	known map[ingest.Column]int
	// read lists those that the log is asked for, and places has the slot of each. They are nil after a change.
	read   []ingest.Column
	places []int
}

type column struct {
	ingest.Column
	readers int
}

// acquire returns the slot of each of a feed's columns.
func (cs *columns) acquire(wanted []plan.Column) []int {
	if cs.known == nil {
		cs.known = map[ingest.Column]int{}
	}
	slots := make([]int, len(wanted))
	for i, w := range wanted {
		c := ingest.Column{Name: sqltree.Fold(w.Name), Type: w.Type}
		slot, found := cs.known[c]
		if !found {
			slot = slices.IndexFunc(cs.slots, func(c column) bool { return c.readers == 0 })
			if slot < 0 {
				slot, cs.slots = len(cs.slots), append(cs.slots, column{})
			}
			cs.slots[slot].Column, cs.known[c] = c, slot
			cs.read, cs.places = nil, nil
		}
		cs.slots[slot].readers++
		slots[i] = slot
	}
	return slots
}

func (cs *columns) release(slots []int) {
	for _, slot := range slots {
		c := &cs.slots[slot]
		c.readers--
		if c.readers == 0 {
			delete(cs.known, c.Column)
			cs.read, cs.places = nil, nil
		}
	}
}

func (c *column) isNode() bool { return c.Name == catalog.NodeColumn && c.Type == vector.Varchar }

// toRead returns those that the log is asked for.
func (cs *columns) toRead() []ingest.Column {
	if cs.read == nil {
		for slot := range cs.slots {
			if c := &cs.slots[slot]; c.readers > 0 && !c.isNode() {
				cs.read, cs.places = append(cs.read, c.Column), append(cs.places, slot)
			}
		}
	}
	return cs.read
}

// arrange puts what the log has given into the slots.
func (cs *columns) arrange(read vector.Batch, node string) vector.Batch {
	b := vector.Batch{Columns: make([]vector.Vector, len(cs.slots)), Rows: read.Rows}
	for i, slot := range cs.places {
		b.Columns[slot] = read.Columns[i]
	}
	for slot := range cs.slots {
		if c := &cs.slots[slot]; c.readers > 0 && c.isNode() {
			b.Columns[slot] = vector.Repeat(vector.Varchar, vector.Value{Text: node}, read.Rows)
		}
	}
	return b
}
