package tables

import (
	"context"
	"sync/atomic"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
)

const (
	// packAbove is the size of files from which their table is compressed. Such a
	// table takes a fifth of the memory and scans faster, but has a fixed cost.
	packAbove = 1 << 20
)

// version is a shard's rows as its files were at one moment.
type version struct {
	db *engine.Store
	// from is the item of FROM that yields the rows. It reads the files where they
	// lie, unless the worker holds a table.
	from  string
	table *engine.Table
	files []file
	// token is the same for as long as the rows are, and tells nothing of them.
	token   uint64
	columns []catalog.Column
	// blank names the columns whose text is all words for no value.
	blank []string
	rows  uint64
	// notes tell the owner of what was read in a way that they may not expect.
	notes []tabular.Note
	// volatile says that the rows may change with no sign in the files, so that each query must read them.
	volatile bool
	users    atomic.Int32
}

func (v *version) stored() bool { return v.table != nil }

func (v *version) release() {
	if v == nil || v.users.Add(-1) != 0 {
		return
	}
	if v.stored() {
		v.table.Drop()
	}
}

// store copies the rows into a table of the worker.
func (v *version) store(ctx context.Context) error {
	table, err := v.db.CreateTable(ctx, v.from, sizeOf(v.files) > packAbove)
	if err != nil {
		return err
	}
	v.from, v.table = table.Name, table
	return nil
}

func sizeOf(files []file) (bytes int64) {
	for _, f := range files {
		bytes += f.size
	}
	return bytes
}
