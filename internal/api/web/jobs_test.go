//go:build cgo

package web_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

func TestALabelledCommandsErrorIsKeptFromALowerTokenAndAudited(t *testing.T) {
	c := newTown(t)
	input := t.TempDir()
	must(t, os.WriteFile(filepath.Join(input, "unit"), nil, 0o600))
	spec := job.Spec{Input: input, Output: t.TempDir(), Level: new(privacy.Level(0)), Stages: []job.Stage{{Command: "lookup"}}}
	must(t, c.control("clinic").RunJob(t.Context(), job.Request{Spec: spec}, func(job.Status) error { return nil }))
	c.bearer("clinic", at(0, "low")).do("GET /v1/jobs", "").has(200).lacks("gout")
	full := c.bearer("clinic", at(2, "full"))
	// A console asks again and again, and learns nothing new.
	for range 2 {
		full.do("GET /v1/jobs", "").has(200, "gout")
	}
	audit, err := c.control("clinic").Audit(t.Context())
	must(t, err)
	if len(audit.Entries) != 1 || audit.Entries[0].Token != "full" || audit.Entries[0].Label.Level != 2 {
		t.Errorf("audited %+v", audit.Entries)
	}
}
