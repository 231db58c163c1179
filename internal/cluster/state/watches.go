package state

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/wire"
)

// A standing query's file holds a frame of msgpack and then its state's bytes, where others hold one value.
const (
	watchKind  = "watch"
	watchesDir = "watches"
)

// Watches names the standing queries.
func (f Folder) Watches() (names []string, err error) {
	entries, err := os.ReadDir(f.Path(watchesDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, disk.CannotRead(f.Path(watchesDir), err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Watch decodes a standing query's checkpoint into head, and returns its state's bytes.
func (f Folder) Watch(name string, head any) ([]byte, error) {
	path := f.Path(watchesDir, name)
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

// SaveWatch replaces a standing query's checkpoint. The name must be one that a member could have.
func (f Folder) SaveWatch(name string, head any, body []byte) error {
	var frame bytes.Buffer
	if err := wire.Write(&frame, head); err != nil {
		return err
	}
	if err := disk.Room(f.Path()); err != nil {
		return disk.CannotWrite(f.Path(watchesDir, name), err)
	}
	return Replace(f.Path(watchesDir, name), seal(watchKind, frame.Bytes(), body))
}

// RemoveWatch forgets a standing query, durably.
func (f Folder) RemoveWatch(name string) error {
	path := f.Path(watchesDir, name)
	err := os.Remove(path)
	// It is gone already if only the sync failed last time.
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = disk.SyncDir(f.Path(watchesDir))
	}
	return disk.CannotWrite(path, err)
}
