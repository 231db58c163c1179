package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
)

func entries(t *testing.T, d Dir) (all []Entry) {
	t.Helper()
	must(t, d.Read("j", func(e Entry) { all = append(all, e) }))
	return all
}

func wantEntries(t *testing.T, d Dir, want ...Entry) {
	t.Helper()
	if got := entries(t, d); !slices.Equal(got, want) {
		t.Fatalf("it has %.200q, want %q", got, want)
	}
}

var (
	one, two, three = Entry{Made, "t1", "a.out"}, Entry{Cut, "9@9", "b"}, Entry{Made, "t3", "c.out"}
	someJob         = Record{Version: version, Sequence: 1, Spec: job.Spec{Output: "/out"}, Status: job.Status{ID: "j", State: job.Interrupted, Done: 12}}
)

func TestDamageAtAnyByteIsNeverReadAsSomethingElse(t *testing.T) {
	d := Dir(t.TempDir())
	must(t, d.Save(someJob))
	for at := range len(two.line()) - 1 {
		line := []byte(two.line())
		line[at] ^= 1
		must(t, os.WriteFile(d.path("j", logName), []byte(one.line()+string(line)+three.line()), 0o600))
		wantEntries(t, d, one, three)
	}
	must(t, os.WriteFile(d.path("j", logName), append([]byte(one.line()), make([]byte, 3*maxLine)...), 0o600))
	must(t, d.Append("j", three))
	wantEntries(t, d, one, three)

	whole, err := os.ReadFile(d.path("j", recordName))
	must(t, err)
	for at := range len(whole) - 1 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		for _, data := range [][]byte{flipped, whole[:at]} {
			must(t, os.WriteFile(d.path("j", recordName), data, 0o600))
			if _, err := d.Load("j"); err == nil || !strings.Contains(err.Error(), "is damaged") {
				t.Fatalf("%s gives %v", data, err)
			}
		}
	}
}

func TestAFullDiskTakesAllOfABatchOrNone(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	d := Dir(disk.Dir)
	must(t, errors.Join(d.Save(someJob), d.Append("j", one)))
	free := disk.Fill()
	for _, err := range []error{d.Append("j", slices.Repeat([]Entry{two}, 1000)...), d.Save(Record{Status: job.Status{ID: "j", State: job.Done}})} {
		if err == nil || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("got %v", err)
		}
	}
	free()
	must(t, d.Append("j", three))
	if r, err := d.Load("j"); err != nil || !reflect.DeepEqual(r, someJob) {
		t.Errorf("the record is %+v, %v", r, err)
	}
	wantEntries(t, d, one, three)
}

func TestAnEntryOutlivesAPowerCut(t *testing.T) {
	card := testenv.NewCard(t, 16<<20)
	d := Dir(card.Dir + "/jobs")
	must(t, errors.Join(d.Save(someJob), d.Append("j", one), d.Append("j", two)))
	card.CutPower()
	if err := d.Append("j", three); !disk.Failed(err) {
		t.Errorf("a dead disk gives %v", err)
	}
	card.Reboot()
	wantEntries(t, d, one, two)
}

func TestJobsWithWorkLeftAreBoundedToo(t *testing.T) {
	d := Dir(t.TempDir())
	for i := range keep + 3 {
		must(t, d.Save(Record{Status: job.Status{ID: fmt.Sprint(i), State: job.Failed, Started: time.Unix(int64(i), 0)}}))
	}
	must(t, errors.Join(os.Mkdir(d.path("unsaved", ""), 0o700), disk.Replace(d.path("newer", recordName), []byte(`{"v":2}`))))
	must(t, d.Trim(func(id string) bool { return id == "1" }))
	all, problems := d.All()
	if len(all) != keep+1 || all[0].Status.ID != "1" || all[1].Status.ID != "3" || len(problems) != 1 {
		t.Errorf("%d are left, from %s and %s, and %v", len(all), all[0].Status.ID, all[1].Status.ID, problems)
	}
	if _, err := os.Stat(d.path("unsaved", "")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder of a job that was never saved gives %v", err)
	}
}

// FuzzLog wants any name to come back as it went in, whatever bytes a crash left before it.
func FuzzLog(f *testing.F) {
	f.Add([]byte(two.line()), "a \"b\"\n\xff")
	f.Add([]byte("00000000 made t \"x"), "")
	d := Dir(f.TempDir())
	f.Fuzz(func(t *testing.T, left []byte, name string) {
		last := Entry{Made, "t", name[:min(len(name), 4096)]}
		must(t, os.MkdirAll(d.path("j", ""), 0o700))
		must(t, os.WriteFile(d.path("j", logName), slices.Concat([]byte(one.line()), left, []byte("\n"+last.line())), 0o600))
		if got := entries(t, d); len(got) < 2 || got[0] != one || got[len(got)-1] != last || len(got)-2 > bytes.Count(left, []byte("\n"))+1 {
			t.Errorf("it has %q", got)
		}
	})
}

// FuzzRecord wants a changed record to be refused, as damaged or as newer.
func FuzzRecord(f *testing.F) {
	good, _ := state.EncodeLine(someJob)
	f.Add(good)
	f.Add([]byte(`{"v":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r, again Record
		if err := state.DecodeLine("f", data, version, &r); err != nil {
			if !errors.Is(err, state.ErrDamaged) && !errors.Is(err, state.ErrNewer) {
				t.Error(err)
			}
			return
		}
		line, err := state.EncodeLine(r)
		must(t, errors.Join(err, state.DecodeLine("f", line, version, &again)))
		if !reflect.DeepEqual(again, someJob) {
			t.Errorf("%q passes its check, as %+v", data, again)
		}
	})
}
