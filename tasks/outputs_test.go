package tasks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/journal"
)

// openFresh returns the outputs of a new job, whose journal is on another disk.
func openFresh(t *testing.T, spec job.Spec) *outputs {
	j := journal.Dir(t.TempDir())
	must(t, j.Save(journal.Record{Status: job.Status{ID: "j"}}))
	o, err := openOutputs(spec, j, "j", newProgress(time.Time{}))
	must(t, err)
	t.Cleanup(func() { o.root.Close() })
	must(t, o.root.Mkdir(tempFolder("j"), 0o777))
	return o
}

func TestAnOutputThatWasCountedOutlivesAPowerCut(t *testing.T) {
	card := testenv.NewCard(t, 16<<20)
	spec := job.Spec{Output: filepath.Join(card.Dir, "new", "out")}
	o := openFresh(t, spec)
	must(t, o.commit([]*output{{from: &inputFile{}, name: "a/b/c.out", data: []byte("deep")}, {from: &inputFile{}, name: "d.out", data: []byte("flat")}}))
	// Once in mid-job, and once after its end.
	for range 2 {
		card.CutPower()
		o.root.Close()
		card.Reboot()
		var err error
		o, err = openOutputs(spec, o.journal, "j", newProgress(time.Time{}))
		must(t, err)
		must(t, o.settle())
		for name, want := range map[string]string{"a/b/c.out": "deep", "d.out": "flat"} {
			if got, err := o.root.ReadFile(name); string(got) != want {
				t.Errorf("%s has %q, %v", name, got, err)
			}
		}
	}
	o.root.Close()
}

func TestAFullDiskGivesNoOutputItsName(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	o := openFresh(t, job.Spec{Output: disk.Dir})
	err := o.commit([]*output{{from: &inputFile{}, name: "small.out", data: []byte("x")}, {from: &inputFile{}, name: "large.out", data: make([]byte, 2<<20)}})
	if err == nil || !strings.Contains(err.Error(), disk.Dir+": the disk is full") {
		t.Errorf("got %v", err)
	}
	must(t, o.settle())
	must(t, o.journal.Read("j", func(e journal.Entry) { t.Errorf("the journal has %v", e) }))
	if left, err := os.ReadDir(disk.Dir); len(left) > 0 || err != nil {
		t.Errorf("the folder has %v, %v", left, err)
	}
}
