package ingest

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/base/clock/clocktest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/privacy"
)

// counter is the section of the stream s, whose events have a number.
const counter = "[streams.s]\nschema = { n = 'BIGINT' }\n"

var owner = privacy.Member{Name: "hub", Level: 3}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bubble runs a test on a clock of its own.
var bubble = synctest.Test

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.300s\nwant %.300s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func holds(t testing.TB, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q in it", got, want)
	}
}

// node is a set of streams in a folder, which outlasts restarts.
type node struct {
	*Streams
	t   testing.TB
	dir string
	// board has the clocks by which its events age.
	board *clocktest.Board
	// logged is safe to read once the streams are closed.
	logged bytes.Buffer
	// offered has the number of shards at each change.
	mu      sync.Mutex
	offered []int
}

func start(t testing.TB, settings string) *node {
	n := &node{t: t, dir: t.TempDir()}
	n.restart(settings)
	return n
}

func (n *node) restart(settings string) {
	if n.Streams != nil {
		n.Close()
	}
	if n.board == nil {
		n.board = clocktest.New()
	}
	n.Streams = New(Options{Dir: n.dir, Clock: n.board.Read, Log: slog.New(slog.NewTextHandler(&n.logged, nil)), Changed: func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.offered = append(n.offered, len(n.Shards()))
	}})
	n.t.Cleanup(n.Close)
	n.reload(settings)
}

func (n *node) reload(settings string) {
	n.t.Helper()
	cfg, err := config.Parse("/edged.toml", []byte(settings))
	must(n.t, err)
	n.Configure(cfg.Streams, owner)
}

// numbered returns the events [from, to), and how values prints them.
func numbered(from, to int) (events []string, values string) {
	var numbers []string
	for ; from < to; from++ {
		events, numbers = append(events, fmt.Sprintf(`{"n": %d}`, from)), append(numbers, fmt.Sprint(from))
	}
	return events, strings.Join(numbers, " ")
}

func (n *node) publish(events ...string) (Tally, error) {
	return n.Get("s").Publish(n.t.Context(), strings.NewReader(strings.Join(events, "\n")), func(Tally) {})
}

func (n *node) store(events ...string) {
	n.t.Helper()
	tally, err := n.publish(events...)
	must(n.t, err)
	same(n.t, tally.Stored, int64(len(events)))
}

// sender is a publisher that stays connected. It must be in a bubble.
type sender struct {
	io.WriteCloser
	told Tally
	err  error
}

func (n *node) sender() *sender {
	r, w := io.Pipe()
	s := &sender{WriteCloser: w}
	n.t.Cleanup(s.end)
	go func() {
		defer r.Close()
		s.told, s.err = n.Get("s").Publish(n.t.Context(), r, func(t Tally) { s.told = t })
	}()
	return s
}

func (s *sender) send(events ...string) {
	fmt.Fprintln(s, strings.Join(events, "\n"))
	synctest.Wait()
}

func (s *sender) end() {
	s.Close()
	synctest.Wait()
}

// pass moves a bubble's clock on.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// read returns all the events that a reader is given, and its last progress.
func (n *node) read(r Read) (all Events) {
	n.t.Helper()
	for more := true; more; more = all.More && all.Next < r.To {
		e, err := n.Get("s").Read(r)
		must(n.t, err)
		all.Extend(e.Batch)
		all.Offset, all.Time = append(all.Offset, e.Offset...), append(all.Time, e.Time...)
		all.Mark, all.Arrived = append(all.Mark, e.Mark...), append(all.Arrived, e.Arrived...)
		if e.Retracts == nil {
			e.Retracts = slices.Repeat([]int64{-1}, e.Rows)
		}
		all.Retracts, all.Progress, r.From = append(all.Retracts, e.Retracts...), e.Progress, e.Next
	}
	return all
}

// values returns the retained events, once those that are pending are durable. Texts are in quotes.
func (n *node) values() string {
	n.t.Helper()
	s := n.Get("s")
	must(n.t, s.queue.sync(n.t.Context()))
	r := Read{To: event.Never}
	for _, c := range s.Shard().Columns {
		t, _ := vector.TypeOf(c.Type)
		r.Columns = append(r.Columns, Column{c.Name, t})
	}
	return text(n.read(r).Batch)
}

func text(b vector.Batch) string {
	events := make([]string, b.Rows)
	for i := range events {
		values := make([]string, len(b.Columns))
		for c, v := range b.Columns {
			switch t, _ := event.ParseType(v.Type.Name); {
			case v.IsNull(i):
			case t.IsText():
				values[c] = `"` + v.Texts[i] + `"`
			default:
				values[c] = t.Text(v.Value(i))
			}
		}
		events[i] = strings.Join(values, ",")
	}
	return strings.Join(events, " ")
}

// durable counts the events on disk, without having any written.
func (n *node) durable() int64 {
	_, head := n.Get("s").log.Bounds()
	return head.Next
}

// disk describes each file and folder, so that any write changes it.
func (n *node) disk() (text string) {
	must(n.t, filepath.Walk(n.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			text += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return err
	}))
	return text
}

// breakDisk makes the stream's next new segment fail, until it is mended.
func (n *node) breakDisk() (mend func()) {
	folder := filepath.Join(n.dir, "s")
	must(n.t, os.Rename(folder, folder+".away"))
	must(n.t, os.WriteFile(folder, nil, 0o600))
	return func() {
		must(n.t, os.Remove(folder))
		must(n.t, os.Rename(folder+".away", folder))
	}
}
