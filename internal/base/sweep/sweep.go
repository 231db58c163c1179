// Package sweep records the control groups, mounts and containers that a process makes,
// so that they can be removed even after it was killed.
package sweep

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edged/edged/internal/base/cgroup"
	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/tmpfs"
)

const manifestFile = "made.json"

// Manifest lists what a process made that would outlive it.
type Manifest struct {
	Groups  []cgroup.Group
	Disks   []string
	Project *docker.Project
}

// Record keeps the list in a folder, for [Remove].
func (m Manifest) Record(dir string) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, manifestFile)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Read returns what is recorded in a folder, which may be nothing.
func Read(dir string) (made Manifest, err error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return made, nil
	}
	if err != nil {
		return made, err
	}
	err = json.Unmarshal(text, &made)
	return made, err
}

// Remove removes what is recorded in a folder, and then the folder. If that fails the
// folder stays, so that it can be tried again.
func Remove(dir string) error {
	made, err := Read(dir)
	if err != nil {
		return err
	}
	for _, group := range made.Groups {
		if err := group.Remove(); err != nil {
			return fault.New(fault.Failed, "cannot %v", err).Fix("End the processes that its cgroup.procs lists, and try again.")
		}
	}
	for _, dir := range made.Disks {
		if err := tmpfs.Unmount(dir); err != nil {
			return err
		}
	}
	if made.Project != nil {
		if err := made.Project.Remove(); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}
