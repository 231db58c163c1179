package rig

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edged/edged/internal/base/cgroup"
	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/rig/disk"
)

const madeFile = "made.json"

// Made lists what a testbed made that would outlive its process.
type Made struct {
	Groups  []cgroup.Group
	Disks   []string
	Project *docker.Project
}

// Record keeps the list in the testbed's folder, for [Sweep].
func (m Made) Record(dir string) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, madeFile)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Sweep removes what a testbed recorded, and then its folder. If that fails the
// folder stays, so that it can be tried again.
func Sweep(dir string) error {
	var made Made
	text, err := os.ReadFile(filepath.Join(dir, madeFile))
	if err == nil {
		err = json.Unmarshal(text, &made)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, group := range made.Groups {
		if failure := group.Remove(); failure != nil {
			return fault.New(fault.Failed, "cannot %v", failure).Fix("End the processes that its cgroup.procs lists, and try again.")
		}
	}
	for _, dir := range made.Disks {
		if failure := disk.Unmount(dir); failure != nil {
			return failure
		}
	}
	if made.Project != nil {
		err = made.Project.Remove()
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
