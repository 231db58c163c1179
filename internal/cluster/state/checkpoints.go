package state

import (
	"bytes"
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

// Checkpoints holds one for each standing query: a frame of msgpack, and then its state's bytes.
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

// Load decodes a standing query's checkpoint into head, and returns its state's bytes.
func (c Checkpoints) Load(name string, head any) ([]byte, error) {
	path := filepath.Join(c.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	content, err := unseal(path, watchKind, data)
	if err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(content)
	if wire.Read(body, head) != nil {
		return nil, damaged(path)
	}
	return body.Bytes(), nil
}

// Save replaces a standing query's checkpoint. The name must be one that a member could have.
func (c Checkpoints) Save(name string, head any, body []byte) error {
	var frame bytes.Buffer
	if err := wire.Write(&frame, head); err != nil {
		return err
	}
	if err := disk.Room(filepath.Dir(c.dir)); err != nil {
		return disk.CannotWrite(filepath.Join(c.dir, name), err)
	}
	return disk.Replace(filepath.Join(c.dir, name), seal(watchKind, frame.Bytes(), body))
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
