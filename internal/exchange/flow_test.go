package exchange

import (
	"testing"
	"time"
)

func TestAFlowChecksEachParcelAndSumsThemInTheLog(t *testing.T) {
	y := newYard(t)
	s, err := y.mesh.Open(t.Context(), "reader", "/test")
	must(t, err)
	defer s.Close()
	flow := NewFlow[string](y.Door, y.passOf(y.asker), s)
	send := func(p Provenance) error {
		return flow.Send(Parcel[string]{Provenance: p, What: "events", Rows: 1}, 10, nil)
	}
	wantRows := func(want ...int64) {
		t.Helper()
		entries := y.entries()
		for i, e := range entries {
			if len(entries) != len(want) || e.Rows != want[i] || e.Bytes != 10*e.Rows {
				t.Fatalf("the log has %+v", entries)
			}
		}
	}
	for range 5 {
		for _, p := range []Provenance{level(0), level(1), level(2)} {
			must(t, send(p))
		}
	}
	must(t, flow.Tally())
	wantRows(1, 1)
	flow.tallies[level(1).Key()].recorded = time.Now().Add(-tallyEvery)
	must(t, flow.Tally())
	wantRows(1, 1, 4)
	wantRefusal(t, send(level(3)), "below 3")
	must(t, flow.Close())
	wantRows(1, 1, 4, 0, 4)
}
