package journal

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/job"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALogTornAnywhereKeepsItsWholeEntries(t *testing.T) {
	d := Dir(t.TempDir())
	must(t, d.Save(Record{Status: job.Status{ID: "j"}}))
	first, torn, last := Entry{Made, "t1", "a \"b\"\n\xff.out"}, Entry{Cut, "9@9", `x" y`}, Entry{Made, "t2", "c.out"}
	must(t, d.Append("j", first))
	whole, err := os.ReadFile(d.path("j", logName))
	must(t, err)
	must(t, d.Append("j", torn))
	longer, err := os.ReadFile(d.path("j", logName))
	must(t, err)
	for end := len(whole); end < len(longer)-1; end++ {
		must(t, os.WriteFile(d.path("j", logName), append(longer[:end:end], make([]byte, end%3)...), 0o600))
		must(t, d.Append("j", last))
		var got []Entry
		must(t, d.Read("j", func(e Entry) { got = append(got, e) }))
		if !slices.Equal(got, []Entry{first, last}) {
			t.Fatalf("torn at %d, it has %q", end, got)
		}
	}
}

func TestOnlyOldJobsThatHaveEndedAreForgotten(t *testing.T) {
	d := Dir(t.TempDir())
	for i := range keep + 3 {
		state := job.Done
		if i == 0 {
			state = job.Interrupted
		}
		must(t, d.Save(Record{Status: job.Status{ID: fmt.Sprint(i), State: state, Started: time.Unix(int64(i), 0)}}))
	}
	must(t, d.Trim(func(string) bool { return false }))
	if all, _ := d.All(); len(all) != keep+1 || all[0].Status.ID != "0" || all[1].Status.ID != "3" {
		t.Errorf("%d are left, from %s and %s", len(all), all[0].Status.ID, all[1].Status.ID)
	}
}

func TestARecordThatCannotBeReadSaysWhy(t *testing.T) {
	d := Dir(t.TempDir())
	must(t, d.Save(Record{Status: job.Status{ID: "j"}}))
	for text, want := range map[string]string{`{"v":2,"spec":[]}`: "from a newer edged", `{"v":1,"sp`: "damaged"} {
		must(t, os.WriteFile(d.path("j", recordName), []byte(text), 0o600))
		if all, problems := d.All(); len(all) > 0 || !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("%s gives %v", text, problems)
		}
	}
}

func TestTheLatestJobsAreKeptWhenTheClockStepsBack(t *testing.T) {
	d := Dir(t.TempDir())
	for i := range keep + 1 {
		r := Record{Status: job.Status{ID: fmt.Sprint(i), State: job.Failed, Started: time.Unix(int64(1000-i), 0)}}
		must(t, d.Save(r))
	}
	must(t, d.Trim(func(string) bool { return false }))
	if all, _ := d.All(); len(all) != keep || all[0].Status.ID != "1" || all[keep-1].Status.ID != fmt.Sprint(keep) {
		t.Errorf("%d are left, from %s to %s", len(all), all[0].Status.ID, all[len(all)-1].Status.ID)
	}
}
