package finished

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openToWrite opens a file as a logger does.
func openToWrite(t *testing.T, path string) *os.File {
	w, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

func TestAFileRestsLongerIfItsWriterIsUnknown(t *testing.T) {
	rule := Rule{Closed: time.Second, Unknown: 5 * time.Second}
	for _, tc := range []struct {
		writer Writer
		rested time.Duration
		want   bool
	}{
		{Closed, time.Second - 1, false}, {Closed, time.Second, true},
		{Unknown, time.Second, false}, {Unknown, 5 * time.Second, true},
		{Open, 1000 * time.Hour, false},
	} {
		if got := rule.Met(tc.writer, tc.rested); got != tc.want {
			t.Errorf("%+v gives %t", tc, got)
		}
	}
}

func TestTheWriterOfOurOwnFileIsSeen(t *testing.T) {
	for name, ask := range map[string]func(string) Writer{"Probe": Probe, "Watch": Watch} {
		path := filepath.Join(t.TempDir(), "a.csv")
		missing := ask(path)
		w := openToWrite(t, path)
		open := ask(path)
		must(t, w.Close())
		if closed := ask(path); missing != Unknown || open != Open || closed != Closed {
			t.Errorf("%s gives %d with no file, %d with a writer and %d after it", name, missing, open, closed)
		}
	}
}

func TestTheWriterOfAnotherUsersFileIsSeen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.csv")
	must(t, os.WriteFile(path, []byte("v\n"), 0o600))
	is := func(want Writer) {
		t.Helper()
		if got := watched.writer(path); got != want {
			t.Errorf("the writer is %d, want %d", got, want)
		}
	}
	put := func(w *os.File) {
		_, err := w.WriteString("v\n")
		must(t, err)
	}
	is(Unknown)
	w := openToWrite(t, path)
	must(t, w.Truncate(0))
	is(Open)
	put(w)
	is(Open)
	must(t, w.Close())
	is(Closed)
	must(t, os.Remove(path))
	w = openToWrite(t, path)
	put(w)
	is(Open)
	must(t, w.Close())
	is(Closed)
}
