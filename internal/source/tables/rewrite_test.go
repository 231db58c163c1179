//go:build cgo

package tables

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
)

const (
	countRows  = "SELECT count(*) FROM t"
	beingSaved = "unavailable: one of its files is being saved anew…"
)

func (f *folder) answers(sql, want string) {
	f.Helper()
	if got := f.ask(sql); !matches(got, want) {
		f.Errorf("%s gives %q, want %q", sql, got, want)
	}
}

func put(t *testing.T, w *os.File, text string) {
	t.Helper()
	_, err := w.WriteString(text)
	must(t, err)
}

func TestAFileThatIsSavedSlowlyIsNeverReadInPart(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ head, row string }{"a.csv": {"v\n", "1\n"}, "a.jsonl": {"", `{"v":1}` + "\n"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, open(t), "path = '*'", files{name: tc.head + strings.Repeat(tc.row, 1000)})
			f.answers(countRows, "1000")
			w := f.writer(name)
			must(t, w.Truncate(0))
			put(t, w, tc.head+strings.Repeat(tc.row, 400))
			f.answers(countRows, beingSaved+name+"…growing = true…")
			// It now starts as the last version did, and is longer, as a log would be.
			put(t, w, strings.Repeat(tc.row, 700))
			f.answers(countRows, beingSaved)
			must(t, w.Close())
			f.e.poll(t.Context())
			if why := f.e.Why("t"); why != "" {
				t.Errorf("an idle node does not see that the writer is done: %s", why)
			}
			f.answers(countRows, "1100")
		})
	}
}

func TestAFileThatWasEmptiedIsNotLeftOutAtOnce(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for format, fill := range map[string]func(f *folder, name string){
		"csv":     func(f *folder, name string) { f.write(name, "v\n1\n") },
		"parquet": func(f *folder, name string) { f.parquet(name, "SELECT 1 AS v") },
		"db":      func(f *folder, name string) { f.database(name, "CREATE TABLE t AS SELECT 1 AS v;") },
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, open(t), "path = '*'\n"+map[string]string{"db": "table = 't'"}[format], nil)
			fill(f, "a."+format)
			fill(f, "b."+format)
			f.answers(countRows, "2")
			w := f.writer("b." + format)
			must(t, w.Truncate(0))
			f.answers(countRows, beingSaved)
			f.age(restGrown)
			f.answers(countRows, beingSaved)
			must(t, w.Close())
			f.answers(countRows, "1")

			// A script may empty a file in one step, and fill it in the next.
			fill(f, "b."+format)
			f.answers(countRows, "2")
			must(t, os.Truncate(f.path("b."+format), 0))
			f.answers(countRows, beingSaved)
			f.age(restGrown)
			f.answers(countRows, "1")
		})
	}
}

func TestALogIsNotTakenForAFileThatIsBeingSaved(t *testing.T) {
	t.Parallel()
	e := open(t)
	f := newFolder(t, e, "path = '*'", files{"a.csv": "v\n1\n"})
	w := f.writer("a.csv")
	// Until it has been open for long, it could as well be half a copy.
	f.tells("in table t, a file is still open for writing…growing = true…")
	f.age(logAfter)
	f.tells("")
	must(t, w.Chmod(0o640))
	put(t, w, "2\n")
	f.is("v BIGINT: 1|2")
	must(t, os.Rename(f.path("a.csv"), f.path("b.csv")))
	must(t, w.Close())
	put(t, f.writer("a.csv"), "v\n3\n")
	f.answers(countRows, "3")

	f = newFolder(t, e, "path = '*'\ngrowing = true", files{"a.csv": "v\n1\n2\n"})
	w = f.writer("a.csv")
	f.is("v BIGINT: 1|2")
	must(t, w.Truncate(0))
	put(t, w, "v\n3\n")
	f.is("v BIGINT: 3")
}

func TestAnSQLiteViewOfTheClockIsCurrent(t *testing.T) {
	t.Parallel()
	f := newFolder(t, open(t), "path = 'a.db'", nil)
	f.database("a.db", `CREATE TABLE t AS SELECT 1777000000 AS at;
		CREATE VIEW named AS SELECT julianday('NOW') AS v;
		CREATE VIEW nested AS SELECT v FROM named;
		CREATE VIEW bare AS SELECT julianday( ) AS v;
		CREATE VIEW format AS SELECT strftime('%s%f') || 'x' AS v;
		CREATE VIEW fine AS SELECT unixepoch('subsec') AS v;
		CREATE VIEW keyword AS SELECT CURRENT_TIMESTAMP AS v;
		CREATE VIEW fixed AS SELECT datetime(at, 'unixepoch') AS v, strftime('%Y', at, 'unixepoch') AS y FROM t;`)
	f.e.Set.Close()
	for _, view := range []string{"named", "nested", "bare", "format", "fine", "keyword"} {
		must(t, f.configure("path = 'a.db'\ntable = '"+view+"'"))
		first, loads := f.ask("FROM t"), f.version()
		if second := f.ask("FROM t"); f.version() == loads || second == first && view != "keyword" {
			t.Errorf("view %s gives %s, and then %s", view, first, second)
		}
	}
	must(t, f.configure("path = 'a.db'\ntable = 'fixed'"))
	first, loads := f.ask("FROM t"), f.version()
	f.answers("FROM t", first)
	if f.version() != loads {
		t.Error("a view that does not read the clock is read for each query")
	}
}

func TestAWriteWithinTheTickOfACoarseDiskIsSeen(t *testing.T) {
	fine, tick := ctime, time.Now().Add(time.Second).Truncate(time.Second).UnixNano()
	ctime = func(*syscall.Stat_t) int64 { return tick }
	t.Cleanup(func() { ctime = fine })
	f := newFolder(t, open(t), "path = 'a.csv'", files{"a.csv": "v\n1\n"})
	f.is("v BIGINT: 1")
	f.write("a.csv", "v\n2\n")
	f.is("v BIGINT: 2")
}

func TestAFileThatIsEmptiedWhileAnotherIsAwaitedIsNotLeftOut(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	f := newFolder(t, open(t), "path = '*'", files{"a.csv": "v\n1\n", "b.csv": "v\n2\n3\n"})
	f.e.Set.Close()
	f.answers(countRows, "3")
	a, b := f.writer("a.csv"), f.writer("b.csv")
	must(t, b.Truncate(0))
	put(t, b, "v\n4\n")
	done := make(chan error)
	time.AfterFunc(rewriteTimeout/4, func() { done <- errors.Join(a.Truncate(0), b.Close()) })
	f.answers(countRows, beingSaved)
	must(t, <-done)
}
