package operator

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/edged/edged/internal/sql/vector"
)

// Held is a table's rows, with hash indexes that are built once and shared. It is safe for concurrent use.
type Held struct {
	rows vector.Batch
	// digest tells whether a query has seen these rows, even before a restart.
	digest func() string

	mu      sync.Mutex
	indexes map[string]*hashIndex
}

// NewHeld takes over some rows.
func NewHeld(rows vector.Batch) *Held {
	return &Held{rows: rows, indexes: map[string]*hashIndex{}, digest: sync.OnceValue(func() string {
		hash := sha256.New()
		var row []byte
		for i := range rows.Rows {
			row = rows.AppendRow(append(row[:0], 0), i) // a row with no columns counts too
			hash.Write(row)
		}
		return string(hash.Sum(nil))
	})}
}

// Rows returns them.
func (h *Held) Rows() vector.Batch { return h.rows }

// index returns the one over some columns.
func (h *Held) index(columns []int) *hashIndex {
	name := fmt.Sprint(columns)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.indexes[name] == nil {
		h.indexes[name] = newHashIndex(h.rows.Pick(columns))
	}
	return h.indexes[name]
}

// hashIndex chains the rows that have each key, in their order.
type hashIndex struct {
	first map[string]int32
	// next has noRow for the last row of a key.
	next []int32
}

func newHashIndex(keys vector.Batch) *hashIndex {
	x := &hashIndex{map[string]int32{}, make([]int32, keys.Rows)}
	var key []byte
	for row := keys.Rows - 1; row >= 0; row-- {
		if !hasNull(keys, row) {
			key = keys.AppendKey(key[:0], row)
			x.next[row] = x.find(key)
			x.first[string(key)] = int32(row)
		}
	}
	return x
}

// find returns the first row with a key, or noRow.
func (x *hashIndex) find(key []byte) int32 {
	if row, ok := x.first[string(key)]; ok {
		return row
	}
	return noRow
}
