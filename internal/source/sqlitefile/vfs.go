package sqlitefile

import (
	"io"
	"io/fs"
	"time"
)

// mainFile is the database's name in a fileSystem.
const mainFile = "db"

// fileSystem is all the files that SQLite may see. It can lock and write none of them.
type fileSystem map[string]*io.SectionReader

func (v fileSystem) Open(name string) (fs.File, error) {
	data, ok := v[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return sectionFile{io.NewSectionReader(data, 0, data.Size()), name}, nil
}

// sectionFile is a file of a fileSystem, and its own description.
type sectionFile struct {
	*io.SectionReader
	name string
}

func (f sectionFile) Stat() (fs.FileInfo, error) { return f, nil }
func (sectionFile) Close() error                 { return nil }
func (f sectionFile) Name() string               { return f.name }
func (sectionFile) Mode() fs.FileMode            { return 0o400 }
func (sectionFile) ModTime() time.Time           { return time.Time{} }
func (sectionFile) IsDir() bool                  { return false }
func (sectionFile) Sys() any                     { return nil }
