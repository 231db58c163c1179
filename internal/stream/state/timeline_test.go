package state

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"
	"unsafe"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

var rowTypes = []vector.Type{vector.Bigint, vector.Varchar}

// row has a text that is NULL if it is empty, and a diff that follows from its serial.
type row struct {
	at, serial int64
	text       string
}

func changesOf(rows []row) vector.Changes {
	c := vector.NewChanges(rowTypes)
	for _, r := range rows {
		c.Columns[0].Append(vector.Value{Int: r.serial})
		c.Columns[1].Append(vector.Value{Text: r.text, Null: r.text == ""})
		c.At, c.Diff, c.Rows = append(c.At, r.at), append(c.Diff, r.serial%5-2), c.Rows+1
	}
	return c
}

func rowsOf(t *testing.T, c vector.Changes) (rows []row) {
	for i := range c.Rows {
		r := row{c.At[i], c.Columns[0].Ints[i], c.Columns[1].Texts[i]}
		if c.Diff[i] != r.serial%5-2 || c.Columns[1].IsNull(i) != (r.text == "") {
			t.Fatalf("the row %v is torn", r)
		}
		rows = append(rows, r)
	}
	return rows
}

type timelineTwin struct {
	*Timeline
	// A row's instant is up to disorder behind now, which moves on by one for so many rows.
	disorder, perInstant, serial int64
	model, kept                  []row
}

func (w *timelineTwin) open(s *Space) { w.Timeline = NewTimeline(s, "l", rowTypes) }
func (w *timelineTwin) keep()         { w.kept = slices.Clone(w.model) }
func (w *timelineTwin) restore()      { w.model = slices.Clone(w.kept) }

func (w *timelineTwin) before(at int64) int {
	return sort.Search(len(w.model), func(i int) bool { return w.model[i].at >= at })
}

func (w *timelineTwin) push(random *rand.Rand) {
	long := strings.Repeat("x", 2*blockBytes)
	rows := make([]row, random.IntN([]int{3, 3, 50, 2500}[random.IntN(4)]))
	for i := range rows {
		w.serial++
		rows[i] = row{w.serial/w.perInstant - random.Int64N(w.disorder), w.serial, long[:random.IntN(4)]}
		if random.IntN(3000) == 0 {
			rows[i].text = long
		}
	}
	w.Push(changesOf(rows))
	w.model = append(w.model, rows...)
	slices.SortStableFunc(w.model, func(a, b row) int { return cmp.Compare(a.at, b.at) })
}

func (w *timelineTwin) step(t *testing.T, random *rand.Rand) {
	instant := func() int64 {
		if len(w.model) == 0 {
			return 0
		}
		return w.model[random.IntN(len(w.model))].at + random.Int64N(3) - 1
	}
	at := min(instant(), instant())
	switch cut := w.before(at); random.IntN(8) {
	case 0:
		if got := rowsOf(t, w.Pop(nil, at)); !slices.Equal(got, w.model[:cut]) {
			t.Fatalf("Pop gives %d rows, want %d", len(got), cut)
		}
		w.model = w.model[cut:]
	case 1:
		w.Drop(at)
		w.model = w.model[cut:]
	case 2:
		var got []row
		to := instant()
		for part := range w.Range(nil, at, to) {
			got = append(got, rowsOf(t, part)...)
		}
		if !slices.Equal(got, w.model[cut:max(cut, w.before(to))]) {
			t.Fatalf("Range gives %d rows", len(got))
		}
	case 3:
		rows := random.IntN(len(w.model) + 2)
		want := int64(plan.Never)
		if rows < len(w.model) {
			want = max(w.model[rows].at, w.model[0].at+1)
		}
		if got := w.Horizon(rows); got != want || w.FirstFrom(at) != w.instantAt(cut) {
			t.Fatalf("got the horizon %d, want %d; and %d from %d", got, want, w.FirstFrom(at), at)
		}
	default:
		w.push(random)
	}
	if w.Rows() != len(w.model) || w.First() != w.instantAt(0) {
		t.Fatalf("it has %d rows from %d, want %d from %d", w.Rows(), w.First(), len(w.model), w.instantAt(0))
	}
}

func (w *timelineTwin) instantAt(i int) int64 {
	if i == len(w.model) {
		return plan.Never
	}
	return w.model[i].at
}

func TestATimelineAgreesWithASortedSlice(t *testing.T) {
	exercise(t, 300, func(seed uint64) twin {
		return &timelineTwin{disorder: []int64{1, 3, 40, 100_000}[seed%4], perInstant: []int64{1, 20, 3000}[seed%3]}
	})
}

func TestATrickleFillsBlocksAndAPopRewritesNone(t *testing.T) {
	for name, at := range map[string]func(i int64) int64{
		"rising":  func(i int64) int64 { return i },
		"falling": func(i int64) int64 { return 5000 - i },
		"jumbled": func(i int64) int64 { return i * 7919 % 5000 },
	} {
		d := newDisk()
		s := New(d)
		line := NewTimeline(s, "l", rowTypes)
		for i := range int64(5000) {
			line.Push(changesOf([]row{{at: at(i)}}))
		}
		d.save(t, s, nil)
		d.written = 0
		line.Pop(nil, 2000)
		if d.save(t, s, nil); len(line.blocks) > 10 || d.written > 40 {
			t.Errorf("%s: it has %d blocks, and wrote %d bytes", name, len(line.blocks), d.written)
		}
		line.Drop(plan.Never)
		if d.save(t, s, nil); len(d.values) != 0 || s.Size() != 0 {
			t.Errorf("%s: %d keys and %d bytes are left", name, len(d.values), s.Size())
		}
	}
}

func TestAShortWindowStaysSmallAndPinsNothing(t *testing.T) {
	s := Memory()
	line, whole := NewTimeline(s, "l", rowTypes), strings.Repeat("x", 1<<20)
	for i := range int64(3000) {
		line.Push(changesOf([]row{{at: i, text: whole[:4]}}))
		for _, text := range line.Pop(nil, i-2).Columns[1].Texts {
			if unsafe.StringData(text) == unsafe.StringData(whole) {
				t.Fatal("it keeps the string that a text was cut from")
			}
		}
		if s.Size() > 2000 {
			t.Fatalf("three rows take %d bytes", s.Size())
		}
	}
}

func FuzzBlocks(f *testing.F) {
	b := &block{page: newPage(changesOf([]row{{1, 1, "a"}, {5, 2, ""}}))}
	b.bound()
	f.Add(b.appendIndex(nil), b.page.encode(nil))
	f.Fuzz(func(t *testing.T, index, data []byte) {
		b, err := decodeIndex(make([]byte, 8), index)
		if err != nil {
			return
		}
		if p, err := decodePage(b, rowTypes, data); err == nil && p.view(nil, 0, b.count).Columns[1].Len() != b.count {
			t.Error("the page and its index disagree")
		}
	})
}

// BenchmarkSliding pushes nearly sorted rows through a window, and takes one op for each.
func BenchmarkSliding(b *testing.B) {
	for _, size := range [][2]int64{{1, 100}, {1, 1e6}, {4096, 1e6}} {
		b.Run(fmt.Sprintf("push=%d/held=%d", size[0], size[1]), func(b *testing.B) {
			line, c := NewTimeline(Memory(), "l", rowTypes), changesOf(slices.Repeat([]row{{text: "station"}}, int(size[0])))
			for now := int64(0); now < int64(b.N); now += size[0] {
				for i := range c.At {
					c.At[i] = now + int64(i) - (now+int64(i))*7%10
				}
				line.Push(c)
				line.Pop(nil, now-size[1])
			}
		})
	}
}

// queueTwin mostly pushes batches that are large and in order, which a queue does not copy.
type queueTwin struct {
	timelineTwin
	queue *Queue
}

func (w *queueTwin) open(s *Space) { w.queue = NewQueue(s, "q", rowTypes) }

func (w *queueTwin) step(t *testing.T, random *rand.Rand) {
	if random.IntN(3) == 0 {
		rows := make([]row, []int{1, blockRows, 3000}[random.IntN(3)])
		behind := []int64{0, 0, 0, 50}[random.IntN(4)]
		for i := range rows {
			w.serial++
			rows[i] = row{w.serial/w.perInstant - behind, w.serial, "text"}
		}
		w.queue.Push(changesOf(rows))
		w.model = append(w.model, rows...)
		slices.SortStableFunc(w.model, func(a, b row) int { return cmp.Compare(a.at, b.at) })
		return
	}
	arena := vector.NewArena()
	defer arena.Release()
	most, first := random.IntN(4000), w.instantAt(0)
	upto := w.queue.Horizon(most)
	cut := w.before(upto)
	if w.queue.First() != first || cut > max(most, w.before(first+1)) || cut == 0 && len(w.model) > 0 {
		t.Fatalf("it starts at %d, want %d; and has %d rows before the horizon for %d", w.queue.First(), first, cut, most)
	}
	if random.IntN(4) == 0 {
		upto = w.instantAt(random.IntN(len(w.model) + 1))
		cut = w.before(upto)
	}
	if got := rowsOf(t, w.queue.Pop(arena, upto)); !slices.Equal(got, w.model[:cut]) {
		t.Fatalf("Pop gives %d rows, want %d", len(got), cut)
	}
	w.model = w.model[cut:]
}

func TestAQueueAgreesWithASortedSlice(t *testing.T) {
	exercise(t, 200, func(seed uint64) twin {
		return &queueTwin{timelineTwin: timelineTwin{perInstant: []int64{1, 20, 3000}[seed%3]}}
	})
}
