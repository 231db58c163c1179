package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

const (
	// sampled is how many rows the counts of distinct values are taken from.
	sampled = 1 << 20
	// loadTries bounds the loads of files that are replaced or rotated meanwhile.
	loadTries = 6

	tooLarge = "its files cannot be loaded within memory_limit"
)

// loader reads one shard's files once.
type loader struct {
	*Set
	spec tablespec.Table
	kind format
	// vetted are the files that are known to have the labelled columns.
	vetted []file
	trails trails
	// disturbed says that a write has spoiled a try, and readsClock that an SQLite view does.
	disturbed, readsClock bool
}

// unreadable words a failure to load. It keeps even the line to the owner, since that tells of the number of rows.
func unreadable(kind format, err error) *unavailable {
	if u, ok := errors.AsType[*unavailable](err); ok {
		return u
	}
	if p, ok := errors.AsType[*tabular.Problem](err); ok {
		return &unavailable{public: p.Public, detail: errors.New(p.Detail)}
	}
	message := engine.Message(err)
	switch failure, _ := errors.AsType[*engine.Error](err); {
	case engine.ClassOf(err) == engine.SpillFailed:
		return &unavailable{public: "its files do not fit in memory, and its disk cannot take the rest", detail: failure.Disk, passing: true}
	case engine.ClassOf(err) == engine.OutOfMemory:
		return &unavailable{public: tooLarge, passing: true}
	case errors.Is(err, fs.ErrPermission):
		return &unavailable{public: "one of its files cannot be read", detail: err, passing: true}
	case errors.Is(err, sqlitefile.ErrLocked):
		return &unavailable{public: sqlitefile.ErrLocked.Error(), detail: errors.New("have it commit sooner, or use journal_mode = WAL with the normal locking_mode"), passing: true}
	case errors.Is(err, sqlitefile.ErrCrashed):
		return &unavailable{public: sqlitefile.ErrCrashed.Error(), detail: errors.New("start its program, or read it once with sqlite3 as its owner"), passing: true}
	case errors.Is(err, sqlitefile.ErrNotSQLite):
		return &unavailable{public: sqlitefile.ErrNotSQLite.Error(), detail: fmt.Errorf("%s; correct path, or remove table", strings.TrimSuffix(message, ": "+sqlitefile.ErrNotSQLite.Error()))}
	}
	return &unavailable{public: fmt.Sprintf("its files cannot be read as %s", kind), detail: errors.New(strings.TrimSpace(message)), passing: kind == sqlite}
}

// load returns a version with one user, and the files that it is of. Those are
// not the given ones if some were replaced while they were read.
func (l *loader) load(ctx context.Context, files []file) (_ []file, v *version, problem *unavailable) {
	for try := 1; try <= loadTries; try++ {
		if files, problem = l.awaitRewrites(ctx, files); problem != nil {
			return files, nil, problem
		}
		if l.kind, problem = kindOf(l.spec, files); problem != nil {
			return files, nil, problem
		}
		l.disturbed = try > 1
		var err error
		waited := l.db.Fit(ctx, func() error {
			if v, err = l.once(ctx, files); err != nil && unreadable(l.kind, err).public == tooLarge {
				return engine.ErrMemory
			}
			return nil
		})
		if ctx.Err() != nil {
			v.release()
			return files, nil, unreadable(l.kind, cmp.Or(waited, ctx.Err()))
		}
		if err == nil && l.kind != parquet {
			return files, v, nil
		}
		now, gone := list(l.spec)
		spoiled := errors.Is(err, errChanged) || errors.Is(err, sqlitefile.ErrChanged) || l.kind != sqlite && !onlyGrew(files, now)
		if !spoiled && err != nil {
			return files, nil, unreadable(l.kind, err)
		} else if !spoiled {
			return files, v, nil
		}
		if v.release(); gone != nil {
			return nil, nil, gone
		}
		files = now
	}
	return nil, nil, &unavailable{public: errChanged.Error()}
}

func (l *loader) once(ctx context.Context, files []file) (*version, error) {
	v := &version{db: l.db, files: files, token: rand.Uint64() | 1}
	v.users.Store(1)
	v.volatile = slices.ContainsFunc(files, file.canChangeUnseen)
	read := l.parse
	if l.kind == parquet {
		read = l.inPlace
	}
	err := read(ctx, v)
	if err == nil {
		err = v.survey(ctx, l.spec)
	}
	if err != nil {
		v.release()
		return nil, err
	}
	v.volatile = v.volatile || l.readsClock
	return v, nil
}

// survey finds the version's columns and rounded counts.
func (v *version) survey(ctx context.Context, spec tablespec.Table) (err error) {
	if v.columns, err = v.db.Describe(ctx, v.from); err != nil {
		return err
	}
	switch {
	case len(v.columns) > tabular.MaxColumns:
		return &unavailable{public: fmt.Sprintf("it has more than %d columns", tabular.MaxColumns)}
	case catalog.Find(v.columns, catalog.NodeColumn) >= 0:
		return &unavailable{public: "its files have a column " + catalog.NodeColumn + ", a name that edged keeps for the shard's owner"}
	}
	counts, distinct := []string{"count(*)"}, []string{}
	for _, c := range v.columns {
		distinct = append(distinct, fmt.Sprintf("approx_count_distinct(%s)", sqltree.Ident(c.Name)))
		if v.stored() {
			counts = append(counts, fmt.Sprintf("count(%s)", sqltree.Ident(c.Name)))
		}
	}
	filled, err := v.db.Aggregate(ctx, counts, v.from)
	if err != nil {
		return err
	}
	values, err := v.db.Aggregate(ctx, distinct, fmt.Sprintf("(FROM %s LIMIT %d)", v.from, sampled))
	if err != nil {
		return err
	}
	rows, fewer := filled[0], values
	if rows > sampled {
		if fewer, err = v.db.Aggregate(ctx, distinct, fmt.Sprintf("(FROM %s LIMIT %d)", v.from, sampled/4)); err != nil {
			return err
		}
	}
	v.rows = catalog.Blur(rows)
	for i := range v.columns {
		c := &v.columns[i]
		// Past the sample, values go on growing as they did within it: a key's with the rows, and a category's not at all.
		growth := min(max(math.Log2(float64(values[i]+1)/float64(fewer[i]+1))/2, 0), 1)
		values[i] = uint64(float64(values[i]) * math.Pow(float64(rows)/sampled, growth))
		c.Distinct = catalog.Blur(min(values[i], rows))
		declared := slices.ContainsFunc(spec.Types, func(t tablespec.ColumnType) bool { return sqltree.Same(t.Column, c.Name) })
		if v.stored() && filled[i+1] == 0 && !declared {
			c.Type = catalog.Untyped
		}
		c.Blank = slices.Contains(v.blank, c.Name)
	}
	return nil
}
