//go:build cgo

package tables

import (
	"compress/gzip"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/sql/sqltree"
)

// age makes each of the table's files seem to have rested for longer.
func (f *folder) age(by time.Duration) {
	t := f.e.all()[0]
	t.loading <- struct{}{}
	for path, h := range t.histories {
		h.seen = h.seen.Add(-by)
		if !h.opened.IsZero() {
			h.opened = h.opened.Add(-by)
		}
		t.histories[path] = h
	}
	<-t.loading
}

// meanwhile calls step again and again, until the test ends.
func meanwhile(t *testing.T, step func(i int) error) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for i := 1; t.Context().Err() == nil; i++ {
			if err := step(i); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(time.Millisecond)
		}
	})
}

func TestHalfARowIsNeverRead(t *testing.T) {
	t.Parallel()
	e := open(t)
	for _, tc := range []struct{ file, first, row string }{
		{"a.csv", "v,k\nx,100\n", "\"é\n\",200\n"},
		{"a.csv", encoded(utf16LE, "v,k\r\nx,100\r\n"), encoded(unmarked, "y,200\r")},
		{"a.jsonl", `{"v":"x","k":100}` + "\n", `{"v":"é","k":200}`},
	} {
		f := newFolder(t, e, fmt.Sprintf("path = %q", tc.file), files{tc.file: tc.first})
		for i := range len(tc.row) {
			if got := f.ask("SELECT sum(k) FROM t"); got != "100" {
				t.Errorf("with %q written, the sum is %s", tc.row[:i], got)
			}
			f.append(tc.file, tc.row[i:i+1])
		}
		if got := f.ask("SELECT sum(k) FROM t"); got != "300" {
			t.Errorf("with %q written, the sum is %s", tc.row, got)
		}
	}
}

func TestALastRowWithNoNewline(t *testing.T) {
	t.Parallel()
	const kept, withheld = "k BIGINT,v BIGINT: 1,10|2,20", "k BIGINT,v BIGINT: 1,10 NOTE a.csv, line 3: the row is left out until its line ends…"
	e := open(t)
	f := newFolder(t, e, "path = 'a.csv'", files{"a.csv": "k,v\n1,10\n2,20"})
	w := f.writer("a.csv")
	f.is(withheld)
	must(t, w.Close())
	f.age(restFresh)
	f.is(kept)

	// This program starts each row with the line's end.
	f.append("a.csv", "\n3,30")
	f.is(kept + "|3,30")

	f = newFolder(t, e, "path = 'a.csv'", files{"a.csv": "k,v\n1,10\n"})
	f.is("…: 1,10")
	f.append("a.csv", "2,20")
	f.is(withheld)
	f.age(restGrown)
	f.is(kept)

	// Saved anew and longer is not grown.
	f.write("a.csv", "k,v\n1,11\n2,20\n3,30")
	f.is("…: 1,11|2,20|3,30")

	newFolder(t, e, "path = 'a.csv'\ngrowing = true", files{"a.csv": "k,v\n1,10\n2,20"}).is(withheld)
	f = newFolder(t, e, "path = 'a.csv'\ngrowing = false", files{"a.csv": "k,v\n1,10\n2,20"})
	f.writer("a.csv")
	f.is(kept)
	newFolder(t, e, "path = 'a.csv'\ngrowing = true\nfooter = 1", files{"a.csv": "k,v\n1,10\nthe e"}).is(withheld)
	for _, cut := range []string{"2", "2,\"2", "2,2\x00\x00"} {
		newFolder(t, e, "path = 'a.csv'\ngrowing = false", files{"a.csv": "k,v\n1,10\n" + cut}).is("k BIGINT,v BIGINT: 1,10 NOTE a.csv, line 3: the row is cut short…")
	}
	f = newFolder(t, e, "path = '*.csv'\ncolumns.value.level = 3", files{"a.csv": "k,value\n1,10\n", "b.csv": "k,val"})
	f.writer("b.csv")
	f.is("k BIGINT,value BIGINT: 1,10")
}

func TestALoggerThatNeverStops(t *testing.T) {
	t.Parallel()
	f := newFolder(t, open(t), "path = 'a.csv'", files{"a.csv": "n,copy\n0,1000\n"})
	w, unwritten := f.writer("a.csv"), ""
	// Like a C program, it writes when its buffer is full, wherever in a row that is.
	meanwhile(t, func(i int) (err error) {
		for unwritten += fmt.Sprintf("%d,%d\n", i, i+1000); len(unwritten) > 7 && err == nil; unwritten = unwritten[7:] {
			_, err = w.WriteString(unwritten[:7])
		}
		return err
	})
	for seen := map[string]bool{}; len(seen) < 10; {
		got := f.ask("SELECT bool_and(copy = n + 1000) AND count(*) = max(n) + 1, count(*) FROM t")
		seen[got] = true
		if !strings.HasPrefix(got, "true,") {
			t.Fatal(got)
		}
	}
}

func TestAFileThatIsReplacedIsOneVersionOrAnother(t *testing.T) {
	t.Parallel()
	version := func(i int) []byte { return []byte("v\n" + strings.Repeat(fmt.Sprintln(1000+i), 2000)) }
	f := newFolder(t, open(t), "path = 'a.csv'", files{"a.csv": string(version(0))})
	meanwhile(t, func(i int) error {
		return errors.Join(os.WriteFile(f.path("next"), version(i), 0o600), os.Rename(f.path("next"), f.path("a.csv")))
	})
	for range 10 {
		if got := f.ask("SELECT count(*), count(DISTINCT v) FROM t"); got != "2000,1" {
			t.Fatal(got)
		}
	}
}

func TestAFileThatIsSavedInPlaceIsWaitedFor(t *testing.T) {
	t.Parallel()
	f := newFolder(t, open(t), "path = 'a.csv'", files{"a.csv": "v\n1\n2\n"})
	f.is("v BIGINT: 1|2")
	w := f.writer("a.csv")
	must(t, w.Truncate(0))
	_, err := w.WriteString("v\n30\n4")
	must(t, err)
	saved := make(chan error)
	time.AfterFunc(50*time.Millisecond, func() {
		_, err := w.WriteString("0\n")
		saved <- errors.Join(err, w.Close())
	})
	// If the machine stalls, the wait may end first.
	if got := f.ask("FROM t"); got != "30|40" && !matches(got, beingSaved) {
		t.Error(got)
	}
	must(t, <-saved)
	f.is("v BIGINT: 30|40")
}

func TestHalfWrittenGzip(t *testing.T) {
	t.Parallel()
	e, whole := open(t), gzipped("k\n"+strings.Repeat("1234\n", 100))
	for _, size := range []int{1, 12, len(whole) - 12, len(whole) - 1} {
		newFolder(t, e, "path = 'a.csv.gz'", files{"a.csv.gz": whole[:size]}).is("unavailable: …cut short…a.csv.gz…")
	}
	newFolder(t, e, "path = 'a.csv.gz'", files{"a.csv.gz": whole[:len(whole)-8] + "12345678"}).is("unavailable: …cannot be unpacked: a.csv.gz…checksum; copy it again…")

	// One logger adds a member for each batch, and another flushes one that it never ends.
	f := newFolder(t, e, "path = 'a.csv.gz'", files{"a.csv.gz": gzipped("k\n10\n")})
	f.is("k BIGINT: 10")
	batch := gzipped("20\n")
	f.append("a.csv.gz", batch[:12])
	f.is("k BIGINT: 10…")
	f.append("a.csv.gz", batch[12:])
	f.is("k BIGINT: 10|20")

	f = newFolder(t, e, "path = 'a.csv.gz'", nil)
	w := gzip.NewWriter(f.writer("a.csv.gz"))
	_, err := w.Write([]byte("k\n10\n2"))
	must(t, errors.Join(err, w.Flush()))
	f.is("k BIGINT: 10 NOTE …")
}

func TestHalfWrittenParquet(t *testing.T) {
	t.Parallel()
	f := newFolder(t, open(t), "path = '*.parquet'", nil)
	err := f.e.Store.Query(f.Context(), "COPY (SELECT 7 AS k) TO "+sqltree.Literal(f.path("a.parquet")), func(*sql.Rows) error { return nil })
	must(t, err)
	whole, err := os.ReadFile(f.path("a.parquet"))
	must(t, err)
	half := len(whole) / 2
	w := f.writer("b.parquet")
	_, err = w.Write(whole[:half])
	must(t, err)
	f.is("k INTEGER: 7 NOTE b.parquet is left out until it is whole")
	must(t, w.Close())
	f.age(restFresh)
	f.is("unavailable: …cut short…b.parquet…")
	f.append("b.parquet", string(whole[half:]))
	f.is("k INTEGER: 7|7")

	// To leave out a file that had rows would be a smaller answer.
	f.write("b.parquet", string(whole[:half]))
	f.writer("b.parquet")
	f.is("unavailable: …cut short…b.parquet…")
}

func TestAnIdleNodeLeavesALargeLogToTheNextQuery(t *testing.T) {
	t.Parallel()
	f := newFolder(t, open(t), "path = 'a.csv'", files{"a.csv": "k\n" + strings.Repeat(strings.Repeat("x", 1023)+"\n", followUpTo/1024)})
	f.e.Recheck(t.Context())
	f.append("a.csv", "y\n")
	loads := f.version()
	f.e.poll(t.Context())
	if f.version() != loads {
		t.Error("it was loaded for no query")
	}
	if got := f.ask("SELECT max(k) FROM t"); got != "y" {
		t.Errorf("got %.20s", got)
	}
}
