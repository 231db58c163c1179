package sqlitefile

import (
	"io"
	"io/fs"
	"time"
)

// mainFile is the database's name in a view.
const mainFile = "db"

// view is all the files that SQLite may see. It can lock and write none of them.
type view map[string]*io.SectionReader

func (v view) Open(name string) (fs.File, error) {
	data, ok := v[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return viewed{io.NewSectionReader(data, 0, data.Size()), name}, nil
}

// viewed is a file of a view, and its own description.
type viewed struct {
	*io.SectionReader
	name string
}

func (f viewed) Stat() (fs.FileInfo, error) { return f, nil }
func (viewed) Close() error                 { return nil }
func (f viewed) Name() string               { return f.name }
func (viewed) Mode() fs.FileMode            { return 0o400 }
func (viewed) ModTime() time.Time           { return time.Time{} }
func (viewed) IsDir() bool                  { return false }
func (viewed) Sys() any                     { return nil }
