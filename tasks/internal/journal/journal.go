// Package journal keeps a node's jobs on disk, so that one can go on after the
// node is killed. Each has a folder with its record, and a log of its progress.
package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

const (
	version    = 1
	recordName = "job.json"
	logName    = "log"
	// keep is how many jobs that are done or cancelled are remembered, and how many with work left.
	keep = 100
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
	// Sequence orders the jobs by their latest starts, whatever the clock said. [Dir.Save] sets it.
	Sequence int64 `json:"sequence,omitzero"`
	// Detached says that its latest run was left to the daemon.
	Detached bool `json:"detached,omitzero"`
	// Label is the strictest of its results'.
	Label privacy.Label `json:"label,omitzero"`
	// Unstamped is when the last output that has no stamp was entered in the log.
	Unstamped time.Time `json:"unstamped,omitzero"`
}

// OutlivesDaemon reports whether a daemon that starts is to go on with the job.
func (r Record) OutlivesDaemon() bool {
	return r.Detached && (r.Status.State == job.Running || r.Status.State == job.Interrupted)
}

func (d Dir) path(id string, name string) string { return filepath.Join(string(d), id, name) }

// Save replaces a job's record. If the job has ended, its log goes.
func (d Dir) Save(r Record) error {
	r.Version, r.Sequence = version, d.sequence(r.Status)
	data, err := state.EncodeLine(r)
	if err != nil {
		return err
	}
	if err := disk.Replace(d.path(r.Status.ID, recordName), data); err != nil {
		return err
	}
	if !ended(r) {
		return nil
	}
	_ = os.Remove(d.path(r.Status.ID, logName)) // if it stays, it goes with the record
	return nil
}

// sequence returns the number that a run has, or for a new one the next.
func (d Dir) sequence(run job.Status) int64 {
	if saved, err := d.Load(run.ID); err == nil && saved.Status.Started.Equal(run.Started) {
		return saved.Sequence
	}
	records, _ := d.All() // those that cannot be read are neither listed nor trimmed
	if len(records) == 0 {
		return 1
	}
	return records[len(records)-1].Sequence + 1
}

func ended(r Record) bool { return r.Status.State == job.Done || r.Status.State == job.Cancelled }

// Load returns a job's record. The error for none is [fs.ErrNotExist].
func (d Dir) Load(id string) (r Record, err error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id || len(id) > unix.NAME_MAX {
		return r, fs.ErrNotExist
	}
	path := d.path(id, recordName)
	data, err := os.ReadFile(path)
	if err != nil {
		return r, disk.CannotRead(path, err)
	}
	switch err := state.DecodeLine(path, data, version, &r); {
	case errors.Is(err, state.ErrNewer):
		return r, err
	case err != nil || r.Status.ID != id:
		return r, fault.New(fault.Failed, "%s is damaged", path).Fix("Remove its folder, and run the job again.")
	}
	// Records have had a sequence for as long as outputs have had stamps.
	if r.Sequence == 0 {
		if log, err := os.Stat(d.path(id, logName)); err == nil {
			r.Unstamped = log.ModTime()
		}
	}
	return r, nil
}

// All returns the records that can be read, oldest first, and why any other cannot.
func (d Dir) All() (records []Record, problems []error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{disk.CannotRead(string(d), err)}
	}
	for _, e := range entries {
		if r, err := d.Load(e.Name()); err == nil {
			records = append(records, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	slices.SortFunc(records, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), a.Status.Started.Compare(b.Status.Started))
	})
	return records, problems
}

// Trim forgets the oldest jobs, and the folders of those that were never saved. It
// spares each that is busy or left to the daemon, and each whose record it cannot read.
func (d Dir) Trim(busy func(id string) bool) (err error) {
	entries, _ := os.ReadDir(string(d)) // All reports a folder that cannot be read
	for _, e := range entries {
		if _, missing := os.Stat(d.path(e.Name(), recordName)); missing != nil && e.IsDir() && !busy(e.Name()) {
			_ = os.Remove(d.path(e.Name(), "")) // which takes only an empty one
		}
	}
	records, _ := d.All()
	done, unfinished := 0, 0
	for _, r := range slices.Backward(records) {
		count := &unfinished
		if ended(r) {
			count = &done
		}
		*count++
		if *count > keep && !r.OutlivesDaemon() && !busy(r.Status.ID) {
			// The record last, or a crash would leave a log that nothing removes.
			_ = os.Remove(d.path(r.Status.ID, logName))
			err = errors.Join(err, os.RemoveAll(d.path(r.Status.ID, "")))
		}
	}
	return disk.CannotWrite(string(d), err)
}

// Remove forgets a job that never began.
func (d Dir) Remove(id string) error { return os.RemoveAll(filepath.Join(string(d), id)) }
