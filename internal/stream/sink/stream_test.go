package sink

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

var toStream = Destination{Stream: "out"}

// wantStored checks the stream's events that are not retracted, and the query's progress.
func (n node) wantStored(progress string, want ...int64) {
	n.t.Helper()
	tag, found, err := n.Written(toStream, "q")
	must(n.t, err)
	live := map[int64]int64{}
	for from, more := int64(0), true; more; {
		events, err := n.Streams.Get("out").Read(ingest.Read{From: from, To: event.Never, Columns: []ingest.Column{{Name: "n", Type: vector.Bigint}}})
		must(n.t, err)
		for i, offset := range events.Offset {
			if events.Retracts != nil && events.Retracts[i] >= 0 {
				delete(live, events.Retracts[i])
			} else {
				live[offset] = events.Columns[0].Ints[i]
			}
		}
		from, more = events.Next, events.More
	}
	if got := slices.Sorted(maps.Values(live)); !slices.Equal(got, want) || string(tag.Data) != progress || found != (progress != "") {
		n.t.Errorf("got %v with the progress %q, want %v with %q", got, tag.Data, want, progress)
	}
}

func TestARevisionReplacesItsGroupInAStream(t *testing.T) {
	n := newNode(t)
	s := n.open(toStream, "q")
	n.wantStored("")
	n.put(s, grouped(1, 1, 0), grouped(2, 1, 0), grouped(3, 2, 0), result(4))
	n.put(s, grouped(5, 1, 1))
	n.put(s, grouped(6, 1, 1), plan.Result{Group: &plan.Group{ID: 2, Revision: 1}})
	must(t, s.Sync(t.Context()))
	n.wantStored("6", 4, 5, 6)
	n.Forget(toStream, "q")
	n.wantStored("", 4, 5, 6)
}

func TestAResultThatDoesNotSuitTheStreamIsPassed(t *testing.T) {
	n := newNode(t)
	s, bad := n.open(toStream, "q"), plan.Result{Row: plan.Row{new("many")}}
	n.put(s, result(1), bad, grouped(2, 1, 0), bad)
	n.put(s, grouped(3, 1, 1))
	n.wantStored("3", 1, 3)
	if got := s.Trouble(); got.Passed != 2 || !strings.Contains(got.Why, "does not suit stream out") {
		t.Errorf("got %+v", got)
	}
}

func TestAStepThatWasCutShortIsUndone(t *testing.T) {
	n := newNode(t)
	step := []plan.Result{result(1), grouped(2, 1, 0), result(3), result(4)}
	first := n.open(toStream, "q")
	first.(*stream).step.most = 1
	// The step's progress is asked for just before its last batch.
	cut := func() []byte { return make([]byte, ingest.MaxTag) }
	if first.Put(t.Context(), step, public, cut) == nil {
		t.Fatal("the last batch is stored")
	}
	n.wantStored("", 1, 2, 3)
	n.put(n.open(toStream, "q"), step...)
	n.wantStored("1", 1, 2, 3, 4)
}

func TestAStreamAdmitsOnlyWhatFitsIt(t *testing.T) {
	n := newNode(t)
	for want, tc := range map[string]struct {
		to      string
		columns []catalog.Column
	}{
		`schema = { "n" = "BIGINT" }`:           {"absent", columns},
		`no column of its own for the results'`: {"out", slices.Concat(columns, columns)},
	} {
		if err := n.Open(Destination{Stream: tc.to}, "q").Admit(tc.columns, public); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s := n.open(toStream, "q")
	wantRefusal(t, s.Admit(columns, secret))
	wantRefusal(t, s.Put(t.Context(), []plan.Result{result(1)}, secret, func() []byte { return nil }))
	n.wantStored("")
}
