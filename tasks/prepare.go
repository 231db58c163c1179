package tasks

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/journal"
	"github.com/edged/edged/internal/runner"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/privacy"
)

// newRun checks a job, and reads nothing but its modules.
func (s *Service) newRun(record journal.Record) (*run, error) {
	spec, err := record.Spec.Settled()
	if err != nil {
		return nil, err
	}
	if spec.Cut != nil && spec.Existing == job.Skip {
		return nil, fault.New(fault.Invalid, "--skip-existing cannot go with split, as a chunk's name does not tell which records it had").
			Fix("Go on with `edged task resume`, or pass --overwrite.")
	}
	self := s.mesh.Self()
	if spec.Level == nil {
		spec.Level = &self.Level
	} else if *spec.Level > self.Level {
		return nil, fault.New(fault.Invalid, "the job's level is %d, above %s's %d, so its outputs could not come home", *spec.Level, self.Name, self.Level).
			Fix("Give it level %d or less.", self.Level)
	}
	id := record.Status.ID
	r := &run{
		Service: s, id: id, spec: spec, stages: spec.AllStages(), ended: make(chan struct{}), cut: map[string]stamp{},
		credentials: credentials{s.door.Issue(), exchange.Mark{Label: privacy.NewLabel(*spec.Level, self.Name, spec.Allow), Tables: []string{"job " + id}}},
		status:      job.Status{ID: id, State: job.Running, Started: time.Now(), Input: spec.Input, Output: spec.Output, Level: spec.Level, Follow: spec.Follow},
	}
	for i, stage := range r.stages {
		var hash string
		if stage.Wasm != "" {
			if hash, err = hashModule(stage.Wasm); err != nil {
				return nil, err
			}
		}
		if i < len(record.Modules) && record.Modules[i] != hash {
			return nil, fault.New(fault.Invalid, "%s has changed since job %s began", stage.Wasm, id).Fix("Put the old module back, or start another job.")
		}
		r.modules, r.status.Stages = append(r.modules, hash), append(r.status.Stages, stage.Name)
	}
	r.inputs, err = findInputs(spec)
	return r, err
}

func openModule(path string) (source, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		return source{}, fault.New(fault.Invalid, "the module %s is not a plain file", path)
	case info.Size() > runner.MaxModule:
		return source{}, fault.New(fault.Invalid, "the module %s is larger than %d MiB", path, runner.MaxModule>>20).Fix("Build it without debugging symbols.")
	default:
		var f *os.File
		if f, err = os.Open(path); err == nil {
			return exactly(f, info.Size(), f), nil
		}
	}
	return source{}, fault.New(fault.Invalid, "cannot read the module %s: %v", path, fault.Reason(err)).Fix("Give a file that the daemon's user may read.")
}

func hashModule(path string) (string, error) {
	src, err := openModule(path)
	if err != nil {
		return "", err
	}
	defer src.Close()
	hash, head := sha256.New(), make([]byte, 8)
	if _, err := io.ReadFull(io.TeeReader(src, hash), head); err != nil || !bytes.Equal(head, []byte("\x00asm\x01\x00\x00\x00")) {
		return "", fault.New(fault.Invalid, "%s is not a WebAssembly module", path).Fix("Build one for WASI preview 1, as with GOOS=wasip1 GOARCH=wasm.")
	}
	_, err = io.Copy(hash, src)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// progress is what the journal has of a job's earlier runs.
type progress struct {
	made map[string]bool
	cut  map[string]string
}

func (p progress) note(e journal.Entry) {
	switch e.Kind {
	case journal.Made:
		p.made[e.Name] = true
	case journal.Cut:
		p.cut[e.Name] = e.Detail
	}
}

// todo is the units of a batch that need running.
type todo struct {
	batch
	// all has the outputs of the whole batch, if they are to be gathered.
	all []string
	// taken has those that are there already, and that the job may neither keep nor replace.
	taken []string
}

func (t todo) bytes() (total int64) {
	for _, u := range t.units {
		total += u.Size()
	}
	return total
}

func (t todo) meanBytes() float64 { return float64(t.bytes()) / float64(max(len(t.units), 1)) }

// sift takes from a batch the units that have their outputs, and counts all of them.
func (r *run) sift(b batch, earlier progress) (t todo, err error) {
	for name, now := range b.cut {
		if then, ok := earlier.cut[name]; ok && then != now.String() {
			return t, fault.New(fault.Invalid, "%s has changed since job %s cut it into chunks", filepath.Join(r.inputs.dir, name), r.id).Fix("Start another job, with another --output.")
		}
	}
	r.warnOfSurplus(b)
	total, replaced := len(b.units), 0
	b.units = slices.DeleteFunc(b.units, func(u partition.Unit) bool {
		name := u.Name + outputSuffix
		if r.spec.Gather != nil {
			t.all = append(t.all, name)
		}
		switch {
		// The outputs of a job that follows a folder are there to be taken away.
		case earlier.made[name] && (r.spec.Follow || exists(r.spec, name)):
			return true
		case !exists(r.spec, name):
			return false
		case r.spec.Existing == job.Overwrite:
			replaced++
			return false
		case r.spec.Existing == job.Refuse:
			t.taken = append(t.taken, name)
		}
		return true
	})
	t.batch = b
	r.update(func(s *job.Status) {
		done := total - len(b.units) - len(t.taken)
		s.Units, s.Done, s.Earlier = s.Units+total, s.Done+done, s.Earlier+done
	})
	if replaced > 0 {
		r.warn("replacing outputs that are already in %s: %d", r.spec.Output, replaced)
	}
	return t, nil
}

// warnOfSurplus tells of chunks from another job that this one will not replace.
func (r *run) warnOfSurplus(b batch) {
	if len(b.cut) == 0 {
		return
	}
	chunks := map[string]int{}
	for _, u := range b.units {
		chunks[u.File]++
	}
	for name := range b.cut {
		if next := fmt.Sprintf("%s.%06d%s", name, chunks[name]+1, outputSuffix); exists(r.spec, next) {
			r.warn("%s and any later chunks in %s are left from another job", next, r.spec.Output)
		}
	}
}

// survey returns the units that there are to run now. A job that follows its folder finds them later.
func (r *run) survey(ctx context.Context, earlier progress) (todo, error) {
	if r.spec.Follow && r.id != "" {
		return todo{}, nil
	}
	b, warnings, err := r.inputs.list(ctx)
	if err != nil {
		return todo{}, err
	}
	for _, w := range warnings {
		r.warn("%s", w)
	}
	t, err := r.sift(b, earlier)
	if err != nil {
		return t, err
	}
	if g := r.spec.Gather; g != nil {
		if slices.Contains(t.all, g.File) {
			return t, fault.New(fault.Invalid, "the gather step's file %s is also a unit's output", g.File).Fix("Give it another name.")
		}
		if !earlier.made[g.File] && r.spec.Existing == job.Refuse && exists(r.spec, g.File) {
			t.taken = append(t.taken, g.File)
		}
	}
	if len(t.taken) == 0 {
		return t, nil
	}
	taken := fault.New(fault.Invalid, "%s already has %s", r.spec.Output, some(t.taken))
	switch {
	case earlier.made != nil:
		return t, taken.Fix("The job did not make that, so move it away and resume again.")
	case r.spec.Cut != nil:
		return t, taken.Fix("Pass --overwrite to replace it, or give another --output.")
	}
	return t, taken.Fix("Pass --skip-existing to keep what is there, or --overwrite to replace it, or give another --output.")
}

// maxWarnings is how many a job keeps.
const maxWarnings = 100

func (r *run) warn(format string, args ...any) {
	r.update(func(s *job.Status) {
		if len(s.Warnings) < maxWarnings {
			s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
		}
	})
}
