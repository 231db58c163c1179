package ingest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/source/event"
)

func results(tag string, events ...string) Results {
	r := Results{Tag: []byte(tag)}
	for _, text := range events {
		r.Events = append(r.Events, []byte(text))
	}
	return r
}

func TestResultsAndTheirTagAreStoredTogetherOrNotAtAll(t *testing.T) {
	n := start(t, counter)
	w := n.Get("s").Writer("query")
	must(t, w.Append(t.Context(), results("one", `{"n": 1}`)))
	err := w.Append(t.Context(), results("two", `{"n": 2}`, `{"n": "x"}`, `{}`, `[]`))
	holds(t, err, "a result does not suit stream s")
	if unsuited, ok := errors.AsType[*UnsuitedError](err); !ok || !slices.Equal(unsuited.Indexes, []int{1, 3}) {
		t.Errorf("got %#v", err)
	}
	holds(t, w.Append(t.Context(), Results{Events: slices.Repeat([][]byte{[]byte(`{}` + strings.Repeat(" ", 1<<16))}, 512)}), "at most 32 MiB")
	holds(t, w.Append(t.Context(), Results{Tag: make([]byte, MaxTag+1)}), "at most 64 KiB")
	must(t, w.Append(t.Context(), results("three", `{"n": 3}`)))
	n.restart(counter)
	same(t, n.values(), "1 3")
	tag, _ := n.Get("s").Written("query")
	same(t, string(tag.Data), "three")
	n.Get("s").Forget("query")
	n.restart(counter)
	_, found := n.Get("s").Written("query")
	same(t, found, false)
}

func TestAWriterWaitsOnlyInSyncAndTakesNoMoreAfterALoss(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		w := n.Get("s").Writer("query")
		must(t, w.Append(t.Context(), results("one", `{"n": 1}`)))
		pass(linger / 2)
		same(t, n.durable(), 0)
		must(t, w.Sync(t.Context()))
		same(t, n.durable(), 1)

		pass(24 * time.Hour)
		mend := n.breakDisk()
		must(t, w.Append(t.Context(), results("two", `{"n": 2}`)))
		holds(t, w.Sync(t.Context()), "cannot write")
		mend()
		holds(t, w.Append(t.Context(), results("three", `{"n": 3}`)), "cannot write")
		tag, _ := n.Get("s").Written("query")
		same(t, string(tag.Data), "one")
		same(t, n.values(), "1")
	})
}

func TestAStreamsWritersAreBounded(t *testing.T) {
	n := start(t, counter+"retain_size = '1MB'")
	s, tag := n.Get("s"), make([]byte, 200)
	for i := range maxWriters {
		must(t, s.Writer(fmt.Sprint(i)).Append(t.Context(), Results{Tag: tag}))
	}
	must(t, s.Writer("0").Append(t.Context(), Results{}))
	holds(t, s.Writer("more").Append(t.Context(), Results{}), "at most 16384 writers")
	s.Forget("0")
	must(t, s.Writer("more").Append(t.Context(), Results{}))
	n.restart(counter)
	got, _ := n.Get("s").Written("1")
	same(t, len(got.Data), len(tag))
}

// The twin keeps each writer's groups in a map.
func TestRandomRevisionsLeaveTheLatestOfEachGroup(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n, random := start(t, counter+"retain = '1d'"), rand.New(rand.NewPCG(5, 6))
		type key struct {
			writer string
			group  uint64
		}
		twin, serial := map[key][]int64{}, int64(0)
		for range 400 {
			switch random.IntN(12) {
			case 0:
				n.restart(counter + "retain = '1d'")
			case 1:
				pass(5 * time.Minute)
			case 2:
				pass(linger)
			}
			writer, r := fmt.Sprint(random.IntN(2)), Results{}
			for _, group := range random.Perm(20)[:3] {
				k := key{writer, uint64(group) << 59}
				if group > 0 && random.IntN(2) == 0 {
					r.Replace, twin[k] = append(r.Replace, k.group), nil
				}
				for range random.IntN(3) {
					serial++
					r.Events, r.Groups, twin[k] = append(r.Events, fmt.Appendf(nil, `{"n": %d}`, serial)), append(r.Groups, k.group), append(twin[k], serial)
				}
			}
			must(t, n.Get("s").Writer(writer).Append(t.Context(), r))
		}
		all, live := n.read(Read{To: event.Never, Columns: number, Eager: true}), map[int64]int64{}
		for i, offset := range all.Retracts {
			value := all.Columns[0].Ints[i]
			switch {
			case offset < 0:
				live[all.Offset[i]] = value
			case live[offset] != value || all.Time[offset] != all.Time[i]:
				t.Fatalf("event %d takes back %d, which is not live or is another", i, offset)
			default:
				delete(live, offset)
			}
		}
		want := slices.Concat(slices.Collect(maps.Values(twin))...)
		slices.Sort(want)
		same(t, fmt.Sprint(slices.Sorted(maps.Values(live))), fmt.Sprint(want))
	})
}

func TestARevisionMovesNoWatermarkAndIsNotEarly(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n, now := start(t, timed), time.Now()
		w, r := n.Get("s").Writer("query"), results("", at(now))
		r.Groups = []uint64{7}
		must(t, w.Append(t.Context(), r))
		for _, revised := range []time.Duration{time.Minute, time.Hour} {
			pass(time.Minute)
			r.Events[0], r.Replace = []byte(at(now.Add(revised))), r.Groups
			must(t, w.Append(t.Context(), r))
		}
		e := n.read(Read{To: event.Never, Eager: true})
		same(t, fmt.Sprint(e.Retracts), "[-1 0 -1 2 -1]")
		same(t, e.Progress.Mark, now.Add(-time.Second).UnixMicro())
		same(t, len(n.Problems()), 0)
	})
}
