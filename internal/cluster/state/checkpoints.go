package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/wire"
)

const (
	watchKind  = "watch"
	watchesDir = "watches"
)

// Checkpoints holds a file for each standing query.
type Checkpoints struct{ dir string }

// Checkpoints returns the folder's.
func (f Folder) Checkpoints() Checkpoints { return Checkpoints{f.Path(watchesDir)} }

// Names lists the standing queries.
func (c Checkpoints) Names() (names []string, err error) {
	entries, err := os.ReadDir(c.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, disk.CannotRead(c.dir, err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Checkpoint is a standing query's file.
type Checkpoint struct {
	// Version is 2, whose Content is a head in msgpack, or 1, whose Content is a frame of msgpack and then a state.
	Version int
	Content []byte
	path    string
}

// Load reads a standing query's file.
func (c Checkpoints) Load(name string) (Checkpoint, error) {
	path := filepath.Join(c.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return Checkpoint{}, unreadable(path, err)
	}
	found, content, err := unseal(path, watchKind, data)
	return Checkpoint{Version: found, Content: content, path: path}, err
}

// Decode gives the head of a file of version 2.
func (c Checkpoint) Decode(head any) error {
	if c.Version != version(watchKind) || wire.Unmarshal(c.Content, head) != nil {
		return damaged(c.path)
	}
	return nil
}

// Save replaces a standing query's file with one of version 2. The name must be one that a member could have.
func (c Checkpoints) Save(name string, head any) error {
	data, err := encode(watchKind, head)
	if err != nil {
		return err
	}
	if err := disk.Room(filepath.Dir(c.dir)); err != nil {
		return disk.CannotWrite(filepath.Join(c.dir, name), err)
	}
	return disk.Replace(filepath.Join(c.dir, name), data)
}

// Remove forgets a standing query, durably.
func (c Checkpoints) Remove(name string) error {
	path := filepath.Join(c.dir, name)
	err := os.Remove(path)
	// It is gone already if only the sync failed last time.
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = disk.SyncDir(c.dir)
	}
	return disk.CannotWrite(path, err)
}
