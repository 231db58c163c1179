package streamlog

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/edged/edged/internal/base/clock/clocktest"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/catalog"
)

var (
	oneColumn = []catalog.Column{{Name: "v", Type: "BIGINT"}}
	roomy     = Retention{Age: 1000 * time.Hour, Size: 1 << 30}
	// cramped makes a segment of every few batches.
	cramped = Retention{Age: roomy.Age, Size: segmentsKept * 500}

	unpacker, _ = zstd.NewReader(nil)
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

// next returns a batch of the log's next events, which arrive a second apart.
func next(l *Log, count int, tags ...Tagging) Batch {
	_, head := l.Bounds()
	to := head.Next + int64(count)
	return Batch{Columns: oneColumn, Lines: []byte(lines(head.Next, to)), Count: count, Arrival: to * 1e6, Marks: event.Marks{Mark: to, Settled: to + 1, Guess: to + 2}, Tags: tags}
}

func fill(t testing.TB, l *Log, keep Retention, batches, each int) {
	t.Helper()
	for range batches {
		must(t, l.Append(next(l, each), keep))
	}
}

// unpack reads the parts as any zstd reader would, and closes them.
func unpack(p Pinned, err error) (string, error) {
	defer p.Close()
	var text []byte
	for _, part := range p.Parts {
		from := part.Start
		if part.Whole {
			from = 0
		}
		packed, readErr := io.ReadAll(io.NewSectionReader(part.File, from, part.End-from))
		var unpackErr error
		text, unpackErr = unpacker.DecodeAll(packed, text)
		err = errors.Join(err, readErr, unpackErr)
	}
	return string(text), err
}

func wantEvents(t *testing.T, l *Log, from, to int64) {
	t.Helper()
	oldest, head := l.Bounds()
	if got, err := unpack(l.PinAll()); err != nil || got != lines(from, to) || oldest != from || head.Next != to {
		t.Fatalf("it has [%d, %d) as %.60q (%v), want [%d, %d)", oldest, head.Next, got, err, from, to)
	}
}

func files(t testing.TB, dir string) (paths []string, size int64) {
	paths, err := filepath.Glob(filepath.Join(dir, "*"+suffix))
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
	// For each event, the edges of its batch.
	var edges [][2]int64
	for range 200 {
		b, from := next(l, random.IntN(6)), int64(len(edges))
		must(t, l.Append(b, cramped))
		for range b.Count {
			edges = append(edges, [2]int64{from, from + int64(b.Count)})
		}
		if random.IntN(10) == 0 {
			id := l.ID()
			must(t, l.Close())
			l = open(t, dir)
			if l.ID() != id {
				t.Fatal("the log has a new identity")
			}
		}
		if _, head := l.Bounds(); head.Marks != b.Marks || head.Next != int64(len(edges)) {
			t.Fatalf("after %+v it ends at %+v", b, head)
		}
	}
	end := int64(len(edges))
	wantEvents(t, l, 0, end)
	for range 300 {
		from := random.Int64N(end)
		last := from + random.Int64N(min(40, end-from))
		if got, err := unpack(l.Pin(from, last+1)); got != lines(edges[from][0], edges[last][1]) {
			t.Fatalf("[%d, %d] is %q, %v", from, last, got, err)
		}
		if s, err := l.Span(from, last+1-from); s.From != from || s.Next != edges[last][1] || s.Mark != s.Next || s.More != (s.Next < end) {
			t.Fatalf("the span of [%d, %d] is %+v, %v", from, last, s, err)
		}
		if got, err := l.Since(from * 1e6); got != edges[from][0] {
			t.Fatalf("since %d s is offset %d, %v", from, got, err)
		}
	}
	if got, _ := l.Since(end * 1e6); got != end {
		t.Errorf("since the last arrival is offset %d", got)
	}
	_, pinErr := l.Pin(0, end+1)
	if _, spanErr := l.Span(end+1, 0); !errors.Is(pinErr, ErrGone) || !errors.Is(spanErr, ErrGone) {
		t.Errorf("past the end: %v, and %v", pinErr, spanErr)
	}
}

func TestNewColumnsBeginASegment(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, roomy, 1, 2)
	b := next(l, 2)
	b.Columns = []catalog.Column{{Name: "w", Type: "DOUBLE"}}
	must(t, l.Append(b, roomy))
	p, err := open(t, l.dir.path).PinAll()
	must(t, err)
	defer p.Close()
	if len(p.Parts) != 2 || p.Parts[0].Columns[0].Name != "v" || p.Parts[1].Columns[0].Name != "w" || !p.Parts[0].Whole || p.Parts[1].Whole {
		t.Errorf("got %+v", p.Parts)
	}
}

func TestRetentionBySize(t *testing.T) {
	l := open(t, t.TempDir())
	fill(t, l, cramped, 10, 5)
	early, err := l.PinAll()
	must(t, err)
	for i := range 200 {
		fill(t, l, cramped, 1, 5)
		_, err := l.Trim(cramped)
		must(t, err)
		if _, size := files(t, l.dir.path); size > cramped.Size || i > 100 && size < cramped.Size*(segmentsKept-2)/segmentsKept {
			t.Fatalf("after batch %d it takes %d bytes of %d", i, size, cramped.Size)
		}
	}
	oldest, head := l.Bounds()
	wantEvents(t, open(t, l.dir.path), oldest, 1050)
	if s, err := l.Span(0, 0); oldest == 0 || s.From != oldest || s.Head != head {
		t.Errorf("a reader at 0 is told %+v, %v", s, err)
	}
	if _, err := l.Pin(oldest-1, oldest+1); !errors.Is(err, ErrGone) {
		t.Errorf("a removed event gives %v", err)
	}
	if got, err := unpack(early, nil); got != lines(0, 50) {
		t.Errorf("what was pinned is now %q, %v", got, err)
	}
}

func TestRetentionByAgeKeepsOffsetsMarksAndTags(t *testing.T) {
	board := clocktest.New()
	l, keep := openOn(t, t.TempDir(), board), Retention{Age: 32 * time.Hour, Size: roomy.Size}
	must(t, l.Append(next(l, 1, Tagging{Writer: "kept", Tag: Tag{1, 2}}, Tagging{Writer: "dropped"}), keep))
	must(t, l.Append(next(l, 0, Tagging{Writer: "dropped", Forget: true}), keep))
	for range 59 {
		board.Pass(time.Hour)
		fill(t, l, keep, 1, 1)
	}
	left, err := l.Trim(keep)
	must(t, err)
	// The event at offset 28 is 31 hours old, and a segment spans 2.
	oldest, head := l.Bounds()
	if oldest > 28 || oldest < 26 || left <= 0 || left > 3*time.Hour {
		t.Errorf("the oldest is %d, and the next goes in %v", oldest, left)
	}
	board.Pass(keep.Age)
	_, err = l.Trim(keep)
	must(t, err)
	l = open(t, l.dir.path)
	wantEvents(t, l, 60, 60)
	tag, _, writers := l.Tag("kept")
	if _, now := l.Bounds(); now != head || tag != (Tag{1, 2}) || writers != 1 {
		t.Errorf("it ends at %+v with the tag %v of %d, want %+v", now, tag, writers, head)
	}
}

func TestOnlyTheOwnerCanReadIt(t *testing.T) {
	l := open(t, filepath.Join(t.TempDir(), "streams", "air"))
	fill(t, l, cramped, 10, 5)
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
