package engine

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"

	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
)

const (
	// shardSchema is off the search path, so no bare name can reach a shard.
	shardSchema = "shards"
	// packAbove is the size of files from which their table is compressed. Such a
	// table takes a fifth of the memory and scans faster, but has a fixed cost.
	packAbove = 1 << 20
)

// version is a shard's rows as its files were at one moment.
type version struct {
	db *sql.DB
	// from is the item of FROM that yields the rows. It reads the files where they
	// lie, unless the worker holds a table that drop removes.
	from, drop string
	files      []file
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
	// held closes the files of a stream's events.
	held []func()
}

func (v *version) stored() bool { return v.drop != "" }

func (v *version) release() {
	if v == nil || v.users.Add(-1) != 0 {
		return
	}
	for _, release := range v.held {
		release()
	}
	if v.stored() {
		_, _ = v.db.Exec(v.drop) // fails only once the worker is closed, and the table gone
	}
}

// store copies the rows into a table of the worker, whose name has the number.
func (v *version) store(ctx context.Context, number int64) error {
	name := fmt.Sprintf("%s.t%d", shardSchema, number)
	script, drop := fmt.Sprintf("CREATE TABLE %s AS FROM %s", name, v.from), "DROP TABLE IF EXISTS "+name
	if sizeOf(v.files) > packAbove {
		// Only a checkpoint compresses, and in a database of its own none can be in its way.
		name, drop = fmt.Sprintf("t%d.rows", number), fmt.Sprintf("DETACH DATABASE IF EXISTS t%d", number)
		script = fmt.Sprintf("ATTACH ':memory:' AS t%d (COMPRESS); CREATE TABLE %s AS FROM %s; CHECKPOINT t%[1]d", number, name, v.from)
	}
	if _, err := v.db.ExecContext(ctx, script); err != nil {
		_, _ = v.db.Exec(drop) // err is the failure to report
		return err
	}
	v.from, v.drop = name, drop
	return nil
}

func sizeOf(files []file) (bytes int64) {
	for _, f := range files {
		bytes += f.size
	}
	return bytes
}
