package scan

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bench is a scanner over a real stream of texts. It stands in for DuckDB: every program is true,
// and the one named "slow" takes its time, or all the time until it is let go.
type bench struct {
	*Scanner
	t      *testing.T
	stream *ingest.Stream
	outlet *Outlet
	// evaluated counts the rows that programs have been given.
	evaluated atomic.Int64
	stuck     sync.RWMutex

	mu   sync.Mutex
	taps []*Tap
	// given counts each tap's rows, and at has its offset. Those in prompt take their reports at once.
	given, at map[uint64]int64
	prompt    map[uint64]bool
}

type program struct {
	*bench
	vector.Program
}

func (b *bench) Prepare(p vector.Program) vector.Func { return program{b, p} }
func (program) Why(vector.Batch, int, int) string     { return "" }

func (p program) Eval(in vector.Batch) (vector.Batch, [][]int32, error) {
	p.evaluated.Add(int64(in.Rows))
	if slices.Contains(p.SQL, "slow") {
		p.stuck.RLock()
		defer p.stuck.RUnlock()
		<-time.After(15 * time.Millisecond)
	}
	yes := vector.Repeat(vector.Boolean, vector.Value{Int: 1}, in.Rows)
	return vector.Batch{Columns: slices.Repeat([]vector.Vector{yes}, len(p.SQL)), Rows: in.Rows}, nil, nil
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	dir := t.TempDir()
	cfg, err := config.Parse(filepath.Join(dir, config.FileName), []byte("[streams.s]\nschema = { k = 'VARCHAR' }"))
	must(t, err)
	streams := ingest.New(ingest.Options{Dir: dir, Log: slog.New(slog.DiscardHandler), Changed: func() {}})
	streams.Configure(cfg.Streams, privacy.Member{})
	b := &bench{t: t, stream: streams.Get("s"), given: map[uint64]int64{}, at: map[uint64]int64{}, prompt: map[uint64]bool{}}
	b.Scanner, b.outlet = New("north", b), NewOutlet(b.receive, time.Second)
	t.Cleanup(func() {
		b.Close()
		streams.Close()
	})
	return b
}

func (b *bench) receive(r Report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range r.Taps {
		b.given[id], b.at[id] = b.given[id]+int64(r.Rows.Rows), r.Progress.Next
		if b.prompt[id] && r.Rows.Rows > 0 {
			b.taps[id].Ack(1)
		}
	}
}

func (b *bench) publish(count int, k string) {
	w := b.stream.Writer("test")
	must(b.t, w.Append(b.t.Context(), ingest.Results{Events: slices.Repeat([][]byte{fmt.Appendf(nil, `{"k":%q}`, k)}, count)}))
	must(b.t, w.Sync(b.t.Context()))
}

func calc(sql string) *plan.Calc {
	return &plan.Calc{Program: vector.Program{SQL: []string{sql}, Outputs: []vector.Type{vector.Boolean}}, Text: []string{sql}}
}

// whereIs gives k for the events for which a program has a value.
func whereIs(sql string, value int64) *Feed {
	return &Feed{Feed: &plan.Feed{
		Columns: []plan.Column{{Name: "k", Type: vector.Varchar}}, EachEvent: true, Select: plan.Projection{Items: []plan.Item{{Type: vector.Varchar}}},
		Filter: plan.Filter{Terms: []plan.Term{{Calc: calc(sql), Values: []vector.Value{{Int: value}}}}},
	}}
}

func (b *bench) start(f *Feed, from Cursor, isPrompt bool) *Tap {
	b.mu.Lock()
	tap := NewTap(Spec{ID: uint64(len(b.taps)), Feed: f, Cursor: from, Since: plan.Dawn}, b.outlet)
	b.taps, b.prompt[tap.ID] = append(b.taps, tap), isPrompt
	b.mu.Unlock()
	must(b.t, b.Start(b.t.Context(), b.stream, tap))
	return tap
}

func (b *bench) reaches(tap *Tap, offset int64) (given int64) {
	b.t.Helper()
	meshtest.Eventually(b.t, "it has read all", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		given = b.given[tap.ID]
		return b.at[tap.ID] == offset
	})
	return given
}

func TestTapsThatRestartTogetherReadTheLogOnce(t *testing.T) {
	b := newBench(t)
	const events, count = 5 * near, 300
	for range events / batchSize {
		b.publish(batchSize, "a")
	}
	head, err := b.stream.Await(t.Context(), ingest.Wait{})
	must(t, err)
	// They arrive while the worker is busy, as they would while it waited in the lobby on an idle machine.
	b.stuck.Lock()
	first := b.start(whereIs("slow", 0), Cursor{Position: ingest.Position{Log: head.Log, Next: events - 2*batchSize, Durable: events}}, true)
	meshtest.Eventually(t, "the worker is busy", func() bool { return b.evaluated.Load() > 0 })
	var taps []*Tap
	for i := range int64(count) {
		taps = append(taps, b.start(whereIs("one", 0), Cursor{Position: ingest.Position{Log: head.Log, Next: i * 37 % 5000, Durable: events}}, true))
	}
	first.Close()
	b.stuck.Unlock()
	for _, tap := range taps {
		b.reaches(tap, events)
	}
	if evaluated := b.evaluated.Load(); evaluated > events+2*batchSize {
		t.Errorf("%d rows are evaluated for %d events", evaluated, events)
	}
}

func TestStalledReadersAreBoundedTogetherAndHoldUpNoOther(t *testing.T) {
	b := newBench(t)
	var stalled []*Tap
	for range 200 {
		stalled = append(stalled, b.start(whereIs("all", 1), Cursor{}, false))
	}
	prompt := b.start(whereIs("all", 1), Cursor{}, true)
	const batches, size = 4, 1000
	for range batches {
		b.publish(size, strings.Repeat("x", 1000))
	}
	if given, used := b.reaches(prompt, batches*size), b.outlet.used.Load(); given != batches*size || used > poolSize+3*reserve {
		t.Errorf("one is given %d rows, and the others hold %d bytes", given, used)
	}
	b.mu.Lock()
	b.prompt[0] = true
	stalled[0].Ack(batches * size)
	b.mu.Unlock()
	if given := b.reaches(stalled[0], batches*size); given != batches*size {
		t.Errorf("one that wakes is given %d rows", given)
	}
	for _, tap := range stalled {
		tap.Close()
	}
	if used := b.outlet.used.Load(); used != 0 {
		t.Errorf("%d bytes are never given back", used)
	}
}

func TestASlowExpressionIsMovedOutOfTheWay(t *testing.T) {
	b := newBench(t)
	slowList := whereIs("all", 1)
	slowList.Select.Calc = calc("slow")
	slow := []*Tap{b.start(whereIs("slow", 1), Cursor{}, true), b.start(slowList, Cursor{}, true)}
	quick := b.start(whereIs("all", 1), Cursor{}, true)
	const rounds = 10
	for i := range int64(rounds) {
		b.publish(1, "a")
		for _, tap := range append(slow, quick) {
			b.reaches(tap, i+1)
		}
	}
	b.stuck.Lock()
	b.publish(1, "a")
	b.reaches(quick, rounds+1)
	b.stuck.Unlock()
	for _, tap := range slow {
		if given := b.reaches(tap, rounds+1); given != rounds+1 {
			t.Errorf("a slow one is given %d rows", given)
		}
	}
}

func TestEventsGatherOnlyUnderLoad(t *testing.T) {
	pauses := func(work, interval time.Duration) (longest time.Duration) {
		var l load
		for now := time.Second; now < 2*time.Second; now += interval {
			longest = max(longest, l.pause(now, now+work))
		}
		return longest
	}
	if light, heavy := pauses(40*time.Microsecond, time.Millisecond), pauses(100*time.Microsecond, time.Millisecond); light != 0 || heavy != maxGather {
		t.Errorf("they gather for %v and %v", light, heavy)
	}
}
