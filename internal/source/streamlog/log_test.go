package streamlog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/clock/clocktest"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
)

var (
	oneColumn = Schema{Columns: []catalog.Column{{Name: "v", Type: "BIGINT"}}}
	roomy     = Retention{Age: 1000 * time.Hour, Size: 1 << 30}
	// cramped makes a segment of every few batches.
	cramped = Retention{Age: roomy.Age, Size: segmentsKept * 1000}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Log {
	t.Helper()
	return openOn(t, dir, clocktest.New())
}

func openOn(t testing.TB, dir string, board *clocktest.Board) *Log {
	t.Helper()
	l, err := Open(dir, oneColumn, board.Read)
	must(t, err)
	t.Cleanup(l.closeFiles)
	return l
}

func tryOpen(dir string) (*Log, error) { return Open(dir, oneColumn, clocktest.New().Read) }

// lines returns those of the events [from, to). Each is its offset.
func lines(from, to int64) string {
	var text strings.Builder
	for ; from < to; from++ {
		fmt.Fprintln(&text, from)
	}
	return text.String()
}

// next returns a batch of the log's next events. Each has its offset as its value and its mark, and they arrive a second apart.
func next(l *Log, count int, tags ...Tagging) Batch {
	_, head := l.Bounds()
	to := head.Next + int64(count)
	b := Batch{Schema: oneColumn, Rows: NewRows(oneColumn.Vectors(), head.Next), Marks: event.Marks{Mark: to, Settled: to + 1, Guess: to + 2}, Tags: tags}
	for i := head.Next; i < to; i++ {
		b.Add([]vector.Value{{Int: i}}, Stamp{Time: i * 1e6, Mark: i, Arrived: (i + 1) * 1e6})
	}
	return b
}

func fill(t testing.TB, l *Log, keep Retention, batches, each int) {
	t.Helper()
	for range batches {
		must(t, l.Append(next(l, each), keep))
	}
}

func sealAll(t testing.TB, l *Log) {
	t.Helper()
	for l.Unsealed() {
		_, err := l.Seal(t.Context())
		must(t, err)
	}
}

// path returns that of the log's segment with an index.
func (l *Log) path(i int) string {
	return l.dir.segment(l.index.segments[i].number, l.index.segments[i].suffix())
}

func readAll(l *Log, q Query) (all Rows, err error) {
	all = NewRows(q.Columns, q.From)
	for {
		run, err := l.Read(q)
		if err != nil || run.Rows.Rows == 0 {
			return all, err
		}
		all.Concat(run.Rows)
		q.From = run.Next()
	}
}

// values returns those of the events [from, to), a line each.
func values(l *Log, from, to int64) (string, error) {
	all, err := readAll(l, Query{From: from, To: to, Columns: oneColumn.Vectors()})
	var text strings.Builder
	for _, value := range all.Columns[0].Ints {
		fmt.Fprintln(&text, value)
	}
	return text.String(), err
}

func pin(t testing.TB, l *Log, times Range) (Pinned, error) {
	return l.Pin(t.Context(), oneColumn, times, spool.NewPool(""))
}

func wantEvents(t *testing.T, l *Log, from, to int64) {
	t.Helper()
	before, head := l.Bounds()
	if got, err := values(l, 0, event.Never); err != nil || got != lines(from, to) || before.Next != from || head.Next != to {
		t.Fatalf("it has [%d, %d) as %.60q (%v), want [%d, %d)", before.Next, head.Next, got, err, from, to)
	}
}

func files(t testing.TB, dir string) (paths []string, size int64) {
	paths, err := filepath.Glob(filepath.Join(dir, "0*"))
	must(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		must(t, err)
		size += info.Size()
	}
	return paths, size
}

func TestRandomReadsAgreeWithTheBatchesThroughReopening(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	l := open(t, dir)
	var end int64
	for range 200 {
		b := next(l, []int{0, 1, 2, 5, 300, minGroup}[random.IntN(6)])
		end = b.Next()
		must(t, l.Append(b, Retention{Age: roomy.Age, Size: segmentsKept * 5000}))
		switch random.IntN(20) {
		case 0, 1:
			id := l.ID()
			must(t, l.Close())
			l = open(t, dir)
			if l.ID() != id {
				t.Fatal("the log has a new identity")
			}
		case 2:
			sealAll(t, l)
		}
		if _, head := l.Bounds(); head.Marks != b.Marks || head.Next != end {
			t.Fatalf("after %+v it ends at %+v", b.Marks, head)
		}
	}
	wantEvents(t, l, 0, end)
	for range 200 {
		from := random.Int64N(end)
		to := from + random.Int64N(min(5000, end-from)) + 1
		if got, err := values(l, from, to); got != lines(from, to) {
			t.Fatalf("[%d, %d) is %.60q, %v", from, to, got, err)
		}
		times := Between(from*1e6, from*1e6+1)
		run, err := l.Read(Query{To: to, Wanted: func(s Summary) bool { return s.Times.Overlaps(times) }})
		if run.First > from || run.Next() <= from || run.After != run.Next() || run.From != 0 {
			t.Fatalf("the time of %d gives [%d, %d) and the mark %d, %v", from, run.First, run.Next(), run.After, err)
		}
		if got, err := l.Since(func(arrival int64) bool { return arrival <= from*1e6 }); got != from {
			t.Fatalf("since %d s is offset %d, %v", from, got, err)
		}
	}
	if got, _ := l.Since(func(int64) bool { return true }); got != end {
		t.Errorf("since the last arrival is offset %d", got)
	}
}

func TestNewColumnsBeginASegment(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, roomy, 1, 2)
	b := next(l, 2)
	b.Schema = Schema{Columns: []catalog.Column{{Name: "w", Type: "BIGINT"}}}
	must(t, l.Append(b, roomy))
	all, err := readAll(open(t, l.dir.path), Query{To: 4, Columns: []Column{{"W", vector.Double}, {"v", vector.Bigint}}})
	must(t, err)
	if got := fmt.Sprint(all.Columns[0].Floats, all.Columns[0].Nulls, all.Columns[1].Nulls); got != "[0 0 2 3] [true true false false] [false false true true]" {
		t.Errorf("got %s", got)
	}
}

func TestAPinHasOnlyTheSegmentsOfItsTimes(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 30, 10)
	sealAll(t, l)
	for times, want := range map[Range]int{Everything: len(l.index.segments), {0, 0}: 1, {299e6, 400e6}: 1, {300e6, 400e6}: 0} {
		p, err := pin(t, l, times)
		must(t, err)
		p.Close()
		if len(p.Parts) != want || len(p.copies) > 1 {
			t.Errorf("%v has %d parts, of which %d are copies", times, len(p.Parts), len(p.copies))
		}
	}
}

func TestACrashInSealingLosesNothing(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 10, 3)
	journal, whole := l.path(0), read(t, l.path(0))
	sealAll(t, l)
	write(t, journal, whole)
	write(t, filepath.Join(l.dir.path, ".tmp-1"), whole[:100])
	wantEvents(t, open(t, l.dir.path), 0, 30)
	if entries, _ := os.ReadDir(l.dir.path); slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == ".tmp-1" || e.Name() == filepath.Base(journal) }) {
		t.Errorf("it leaves %v", entries)
	}
}

func TestSealingRunsBesideTheWriterAndReaders(t *testing.T) {
	l := open(t, t.TempDir())
	done := make(chan struct{})
	var others sync.WaitGroup
	for _, work := range []func() error{
		func() error {
			_, err := l.Seal(t.Context())
			return err
		},
		func() error {
			p, err := pin(t, l, Everything)
			p.Close()
			return err
		},
	} {
		others.Go(func() {
			for _, more := <-done; more; _, more = <-done {
				if err := work(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 200 {
		done <- struct{}{}
		fill(t, l, cramped, 1, 5)
		_, err := l.Trim(cramped)
		must(t, err)
	}
	close(done)
	others.Wait()
	before, _ := l.Bounds()
	wantEvents(t, open(t, l.dir.path), before.Next, 1000)
}

func TestRetentionBySize(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 10, 5)
	sealAll(t, l)
	first := read(t, l.path(0))
	early, err := pin(t, l, Everything)
	must(t, err)
	defer early.Close()
	const marker = 16
	for i := range 200 {
		fill(t, l, cramped, 1, 5)
		_, err := l.Trim(cramped)
		must(t, err)
		if _, size := files(t, l.dir.path); size > cramped.Size+marker || i > 100 && size < cramped.Size*(segmentsKept-2)/segmentsKept {
			t.Fatalf("after batch %d it takes %d bytes of %d", i, size, cramped.Size)
		}
	}
	before, _ := l.Bounds()
	wantEvents(t, open(t, l.dir.path), before.Next, 1050)
	if run, err := l.Read(Query{To: event.Never}); before.Next == 0 || run.From != before.Next || before.Latest != (before.Next-1)*1e6 {
		t.Errorf("a reader at 0 begins at %d, after %+v, %v", run.From, before, err)
	}
	if !slices.Equal(read(t, early.Parts[0].Path), first) {
		t.Error("what was pinned has changed")
	}
}

func TestRetentionByAgeKeepsOffsetsMarksAndTags(t *testing.T) {
	board := clocktest.New()
	l, keep := openOn(t, t.TempDir(), board), Retention{Age: 32 * time.Hour, Size: roomy.Size}
	must(t, l.Append(next(l, 1, Tagging{Writer: "kept", Tag: Tag{1, 2, []byte("data")}}, Tagging{Writer: "dropped"}), keep))
	must(t, l.Append(next(l, 0, Tagging{Writer: "dropped", Forget: true}), keep))
	for range 59 {
		board.Pass(time.Hour)
		fill(t, l, keep, 1, 1)
	}
	left, err := l.Trim(keep)
	must(t, err)
	// The event at offset 28 is 31 hours old, and a segment spans 2.
	before, head := l.Bounds()
	if oldest := before.Next; oldest > 28 || oldest < 26 || left <= 0 || left > 3*time.Hour {
		t.Errorf("the oldest is %d, and the next goes in %v", oldest, left)
	}
	board.Pass(keep.Age)
	_, err = l.Trim(keep)
	must(t, err)
	l = open(t, l.dir.path)
	wantEvents(t, l, 60, 60)
	tag, _ := l.Tag("kept")
	writers := len(l.TagSizes())
	if _, now := l.Bounds(); now != head || fmt.Sprintf("%d %d %s", tag.At, tag.Rows, tag.Data) != "1 2 data" || writers != 1 {
		t.Errorf("it ends at %+v with the tag %v of %d, want %+v", now, tag, writers, head)
	}
}

func TestOnlyTheOwnerCanReadIt(t *testing.T) {
	l := open(t, filepath.Join(t.TempDir(), "streams", "air"))
	fill(t, l, cramped, 10, 5)
	sealAll(t, l)
	paths, _ := files(t, l.dir.path)
	for _, path := range append(paths, l.dir.head(), l.dir.path, filepath.Dir(l.dir.path)) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v, %v", path, info.Mode(), err)
		}
	}
}

func TestAFailedWriteLeavesTheLogAsItWas(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, roomy, 1, 3)
	writable := l.tail.file
	readOnly, err := os.Open(writable.Name())
	must(t, err)
	defer readOnly.Close()
	l.tail.file = readOnly
	wantError(t, l.Append(next(l, 50, Tagging{Writer: "lost"}), roomy), "cannot write to "+l.dir.path)
	wantEvents(t, l, 0, 3)
	// As if the write had got part of the way.
	_, err = writable.WriteAt(make([]byte, 1000), l.index.last().size)
	must(t, err)
	l.tail.file = writable
	fill(t, l, Retention{Age: roomy.Age, Size: 1}, 1, 3)
	l = open(t, l.dir.path)
	wantEvents(t, l, 0, 6)
	if len(l.index.tags) > 0 {
		t.Errorf("it has the tags %v", l.index.tags)
	}
}
