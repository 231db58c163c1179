package tables

import (
	"context"
	"sync/atomic"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
)

// compressAbove is the size of files from which their table is compressed. Such a
// table takes a fifth of the memory and scans faster, but has a fixed cost.
const compressAbove = 1 << 20

// version is a shard's rows as its files were at one moment. It lasts until its last release.
type version struct {
	contents
	// table holds the rows, unless they are read from the files where those lie.
	table *engine.Table
	refs  atomic.Int32
}

// contents describes a version's rows. It does not change once scans can see it.
type contents struct {
	// from is the item of FROM that yields the rows.
	from  string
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
}

// newVersion returns one that the caller must release.
func newVersion(c contents) *version {
	v := &version{contents: c}
	v.acquire()
	return v
}

func (v *version) acquire() { v.refs.Add(1) }

// release does nothing to a nil version.
func (v *version) release() {
	if v == nil {
		return
	}
	if left := v.refs.Add(-1); left == 0 && v.stored() {
		v.table.Drop()
	}
}

func (v *version) stored() bool { return v.table != nil }

// copyInto copies the rows into a table of the engine's, and reads them from there.
func (v *version) copyInto(ctx context.Context, store *engine.Store) error {
	table, err := store.CreateTable(ctx, v.from, sizeOf(v.files) > compressAbove)
	if err != nil {
		return err
	}
	v.from, v.table = table.Name, table
	return nil
}
