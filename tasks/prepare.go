package tasks

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/journal"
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
		Service: s, id: id, spec: spec, stages: spec.AllStages(), ended: make(chan struct{}), progress: newProgress(record.Unstamped),
		credentials: credentials{s.door.Issue(), exchange.Provenance{Label: privacy.NewLabel(*spec.Level, self.Name, spec.Allow), Tables: []string{"job " + id}}},
		status:      job.Status{ID: id, State: job.Running, Started: time.Now(), Input: spec.Input, Output: spec.Output, Follow: spec.Follow},
	}
	r.outputLabel = r.provenance.Label.Join(record.Label)
	r.status.Level = new(r.outputLabel.Level)
	if why := r.outputLabel.Shortfall(self); why != "" {
		return nil, fault.New(fault.Refused, "job %s has outputs that are labelled %v, and %s now %s", id, r.outputLabel, self.Name, why).Fix("Cancel it, and start another job.")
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

// maxWarnings is how many a job keeps.
const maxWarnings = 100

func (r *run) warn(format string, args ...any) {
	r.update(func(s *job.Status) {
		if len(s.Warnings) < maxWarnings {
			s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
		}
	})
}
