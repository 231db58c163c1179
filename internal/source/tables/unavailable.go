package tables

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tabular"
)

// errChanged says that a file was replaced or rewritten while it was read.
var errChanged = errors.New("its files keep being replaced while they are read")

// unavailable is why a shard cannot be read.
type unavailable struct {
	// public quotes no data and no path, so every member may see it. It does
	// not even give a line, since that tells of the number of rows.
	public string
	// detail is for the owner alone.
	detail error
	// transient says that it may end with no change to the files.
	transient bool
	// rewriting says that it ends when a file has been saved.
	rewriting bool
}

func (u *unavailable) Error() string {
	if u.detail == nil {
		return u.public
	}
	return u.public + ": " + u.detail.Error()
}

// explain words a failure to load files of a format.
func explain(kind format, err error) *unavailable {
	if u, ok := errors.AsType[*unavailable](err); ok {
		return u
	}
	if p, ok := errors.AsType[*tabular.Problem](err); ok {
		return &unavailable{public: p.Public, detail: errors.New(p.Detail)}
	}
	if e, ok := errors.AsType[*engine.Error](err); ok && e.Class == engine.SpillFailed {
		return &unavailable{public: "its files do not fit in memory, and its disk cannot take the rest", detail: e.Disk, transient: true}
	}
	if e, ok := errors.AsType[*sqliteError](err); ok && errors.Is(e, sqlitefile.ErrNotSQLite) {
		return &unavailable{public: sqlitefile.ErrNotSQLite.Error(), detail: fmt.Errorf("%s; correct path, or remove table", e.path)}
	}
	switch {
	case engine.ClassOf(err) == engine.OutOfMemory:
		return &unavailable{public: "its files cannot be loaded within memory_limit", transient: true}
	case errors.Is(err, fs.ErrPermission):
		return &unavailable{public: "one of its files cannot be read", detail: err, transient: true}
	case errors.Is(err, sqlitefile.ErrLocked):
		return &unavailable{public: sqlitefile.ErrLocked.Error(), detail: errors.New("have it commit sooner, or use journal_mode = WAL with the normal locking_mode"), transient: true}
	case errors.Is(err, sqlitefile.ErrCrashed):
		return &unavailable{public: sqlitefile.ErrCrashed.Error(), detail: errors.New("start its program, or read it once with sqlite3 as its owner"), transient: true}
	}
	return &unavailable{public: fmt.Sprintf("its files cannot be read as %s", kind), detail: errors.New(strings.TrimSpace(engine.Message(err))), transient: kind == sqlite}
}
