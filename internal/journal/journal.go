// Package journal keeps a node's jobs on disk, so that one can go on after the
// node is killed. Each has a folder with its record, and a log of its progress.
package journal

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/state"
)

const (
	version    = 1
	recordName = "job.json"
	logName    = "log"
	// keepEnded is how many jobs that are done or cancelled are remembered.
	keepEnded = 100
)

// Dir is the folder of all the jobs.
type Dir string

// Record is a job, and how it stood when it last started or stopped.
type Record struct {
	Version int      `json:"v"`
	Spec    job.Spec `json:"spec"`
	// Modules has the hash of each stage's module, or "" for a command.
	Modules []string   `json:"modules"`
	Status  job.Status `json:"status"`
}

func (d Dir) path(id string, name string) string { return filepath.Join(string(d), id, name) }

// Save replaces a job's record. If the job has ended, its log goes.
func (d Dir) Save(r Record) error {
	r.Version = version
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := state.Replace(d.path(r.Status.ID, recordName), data); err != nil {
		return err
	}
	if !ended(r) {
		return nil
	}
	_ = os.Remove(d.path(r.Status.ID, logName)) // if it stays, it goes with the record
	return nil
}

func ended(r Record) bool { return r.Status.State == job.Done || r.Status.State == job.Cancelled }

// Load returns a job's record. The error for none is [fs.ErrNotExist].
func (d Dir) Load(id string) (r Record, err error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id {
		return r, fs.ErrNotExist
	}
	path := d.path(id, recordName)
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	switch err := json.Unmarshal(data, &r); {
	case r.Version > version:
		return r, fault.New(fault.Failed, "%s has format %d, from a newer edged, and this one reads format %d", path, r.Version, version).Fix("Upgrade edged on this machine.")
	case err != nil || r.Status.ID != id:
		return r, fault.New(fault.Failed, "%s is damaged", path).Fix("Remove its folder, and run the job again.")
	}
	return r, nil
}

// All returns the records that can be read, oldest first, and why any other cannot.
func (d Dir) All() (records []Record, problems []error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{err}
	}
	for _, e := range entries {
		if r, err := d.Load(e.Name()); err == nil {
			records = append(records, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return a.Status.Started.Compare(b.Status.Started) })
	return records, problems
}

// Prune forgets the oldest of the jobs that have ended.
func (d Dir) Prune() error {
	records, _ := d.All()
	records = slices.DeleteFunc(records, func(r Record) bool { return !ended(r) })
	var err error
	for _, r := range records[:max(len(records)-keepEnded, 0)] {
		err = errors.Join(err, os.RemoveAll(d.path(r.Status.ID, "")))
	}
	return err
}
