package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/tasks/internal/journal"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func named(name string) Unit { return Unit{Unit: &partition.Unit{Name: name}, file: &File{}} }

// openFresh returns the outputs of a new job, whose journal is on another disk.
func openFresh(t *testing.T, spec job.Spec) *Outputs {
	j := journal.Dir(t.TempDir())
	must(t, j.Save(journal.Record{Status: job.Status{ID: "j"}}))
	o := NewOutputs(journal.Record{Spec: spec, Status: job.Status{ID: "j"}}, j)
	must(t, o.Open())
	t.Cleanup(func() { o.Close() })
	must(t, o.Begin())
	return o
}

func TestAnOutputThatWasCountedOutlivesAPowerCut(t *testing.T) {
	card := testenv.NewCard(t, 16<<20)
	spec := job.Spec{Output: filepath.Join(card.Dir, "new", "out")}
	o := openFresh(t, spec)
	must(t, o.Commit([]*Output{{Unit: named("a/b/c"), Data: []byte("deep")}, {Unit: named("d"), Data: []byte("flat")}}))
	// Once in mid-job, and once after its end.
	for range 2 {
		card.CutPower()
		o.Close()
		card.Reboot()
		o = NewOutputs(journal.Record{Spec: spec, Status: job.Status{ID: "j"}}, o.journal)
		must(t, o.Open())
		must(t, o.Recover())
		for name, want := range map[string]string{"a/b/c.out": "deep", "d.out": "flat"} {
			if got, err := o.root.ReadFile(name); string(got) != want {
				t.Errorf("%s has %q, %v", name, got, err)
			}
		}
	}
	o.Close()
}

func TestAFullDiskGivesNoOutputItsName(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	o := openFresh(t, job.Spec{Output: disk.Dir})
	err := o.Commit([]*Output{{Unit: named("small"), Data: []byte("x")}, {Unit: named("large"), Data: make([]byte, 2<<20)}})
	if err == nil || !strings.Contains(err.Error(), disk.Dir+": the disk is full") {
		t.Errorf("got %v", err)
	}
	must(t, o.Recover())
	must(t, o.journal.Read("j", func(e journal.Entry) { t.Errorf("the journal has %v", e) }))
	if left, err := os.ReadDir(disk.Dir); len(left) > 0 || err != nil {
		t.Errorf("the folder has %v, %v", left, err)
	}
}
