package push

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/index"
	"github.com/edged/edged/internal/stream/push/scan"
)

func TestAFeedThatIsNotSoundIsTurnedDown(t *testing.T) {
	for part, spoilers := range map[string][]func(*plan.Feed){
		"stream":  {func(f *plan.Feed) { f.Stream = "" }},
		"columns": {func(f *plan.Feed) { f.Columns[0].Type.Form = vector.Int }, func(f *plan.Feed) { f.Columns[0].Type.Name = "INT); DROP" }},
		"window": {
			func(f *plan.Feed) { f.Window.Slide = 0 }, func(f *plan.Feed) { f.Window.Size = 1 << 62 }, func(f *plan.Feed) { f.Window.Kind = 9 },
			func(f *plan.Feed) { f.By = []int{2} },
		},
		"time zone": {func(f *plan.Feed) { f.Window.Zone = "../passwd" }},
		"filter": {
			func(f *plan.Feed) { f.Filter.Terms[0].Column = -1 }, func(f *plan.Feed) { f.Filter.Terms[0].Values = nil },
			func(f *plan.Feed) { f.Filter.Terms[0].Values[0].Text = "x" }, func(f *plan.Feed) { f.Filter.Terms[0].Values[0] = vector.Value{Null: true} },
			func(f *plan.Feed) { f.Filter.Terms[1].Calc.Reads = []int{1, 0} }, func(f *plan.Feed) { f.Filter.Terms[1].Calc.Text = nil },
		},
		"select list": {func(f *plan.Feed) { f.Select.Items[0].Index = 1 }, func(f *plan.Feed) { f.Select.Items[0].Calculated = true }},
		"aggregates": {
			func(f *plan.Feed) { f.Roll.Keys = []int{2} }, func(f *plan.Feed) { f.Roll.Calls[0].Args = []int{0} },
			func(f *plan.Feed) { f.Roll.Calls[0].Func = 255 }, func(f *plan.Feed) { f.Roll.Calls[0].Distinct = true },
		},
	} {
		for i, spoil := range spoilers {
			f := sums(vAbove(1), holds("c1 > 0"))
			_, err := checkFeed(f, false)
			must(t, err)
			spoil(f)
			if _, err := checkFeed(f, false); err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%s %d: got %v", part, i, err)
			}
		}
	}
}

// samples is an evaluator whose every expression gives sample values.
type samples vector.Program

func (samples) Prepare(p vector.Program) vector.Func { return samples(p) }
func (samples) Why(vector.Batch, int, int) string    { return "" }

func (p samples) Eval(in vector.Batch) (vector.Batch, [][]int32, error) {
	return sampleBatch(p.Outputs, in.Rows), nil, nil
}

func sampleBatch(types []vector.Type, rows int) vector.Batch {
	b := vector.NewBatch(types)
	b.Rows = rows
	for i := range types {
		for row := range int64(rows) {
			b.Columns[i].Append([]vector.Value{{Int: 1, Float: 1, Wide: vector.Widen(1), Text: "1"}, {}, {Null: true}}[row%3])
		}
	}
	return b
}

func sampleFeeds() []*plan.Feed {
	session, daily := sums(), sums(kIs("1"))
	session.Window, session.By, session.KeepRejected = plan.Window{Kind: plan.Session, Size: 5e6}, []int{kColumn}, true
	session.Select.Items = append(session.Select.Items, plan.Item{Type: vector.Double, Constant: &vector.Value{Float: 2}})
	session.Roll.Calls = []plan.Call{
		{Func: plan.Count, Types: []vector.Type{vector.Bigint}}, {Func: plan.Spread, Args: []int{2}, Types: spreadState},
		{Func: plan.Max, Args: []int{0, 1}, Types: []vector.Type{vector.Varchar, vector.Bigint}},
	}
	daily.Window, daily.Final = plan.Window{Kind: plan.Hopping, Size: 86400e6, Slide: 86400e6, Zone: "Europe/Oslo"}, true
	return []*plan.Feed{filter(kIs("1"), vAbove(0), holds("c1 > 0")), sums(), lastRows(2), session, daily}
}

// run returns the rows that a feed gives for sample events.
func run(t testing.TB, f *scan.Feed) vector.Changes {
	var types []vector.Type
	var slots []int
	for i, c := range f.Columns {
		types, slots = append(types, c.Type), append(slots, i)
	}
	times := []int64{second(0), second(0), second(1), second(100), -1, 0}
	e := operator.Events{Batch: sampleBatch(types, 6), Time: times, Mark: times, Offset: times, Diff: []int64{1, 1, 1, 1, 1, -1}}
	env := operator.Env{Eval: samples{}, Fail: func(int64, func() string) {}}
	x := index.New[int](env.Eval, func() time.Duration { return 0 })
	x.Add(f.Filter, slots, 0)
	x.Add(f.Filter, slots, 1)
	x.Match(e.Batch)
	feeder := operator.NewFeeder(f.Feed, f.Zone, env)
	must(t, feeder.Add(e, []int32{0, 1, 2, 4, 5}))
	feeder.Due()
	rows, _ := feeder.Flush()
	feeder.Merge(rows)
	rows, _ = feeder.Flush()
	return rows
}

// FuzzFeed wants each feed that passes the check to run.
func FuzzFeed(f *testing.F) {
	for _, feed := range sampleFeeds() {
		_, err := checkFeed(feed, false)
		must(f, err)
		data, err := wire.Marshal(feed)
		must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		shared := &sharedFeed{encoded: data}
		if shared.check() != nil {
			return
		}
		if rows := run(t, shared.checked); !slices.Equal(rows.Types(), shared.checked.Types()) {
			t.Errorf("it gives %v", rows.Types())
		}
	})
}

// FuzzReports wants the rows that a home accepts to be fit for its operators.
func FuzzReports(f *testing.F) {
	feeds := sampleFeeds()
	for i, feed := range feeds {
		checked, err := checkFeed(feed, false)
		must(f, err)
		rows := run(f, checked).Encode(nil)
		_, err = decodeRows(&form{feed: feed}, rows)
		must(f, err)
		data, compressed, err := encodeReports([]*report{{Taps: []uint64{1}, Size: len(rows), Charged: true, Progress: []Progress{{}}}}, rows)
		must(f, err)
		f.Add(data, compressed, uint8(i))
	}
	f.Fuzz(func(_ *testing.T, data []byte, compressed bool, which uint8) {
		feed := feeds[int(which)%len(feeds)]
		_, encoded, _ := decodeReports(data, compressed)
		for _, data := range encoded {
			if rows, err := decodeRows(&form{feed: feed}, data); err == nil {
				feeder := operator.NewFeeder(feed, nil, operator.Env{Eval: samples{}, Fail: func(int64, func() string) {}})
				feeder.Merge(rows)
				feeder.Flush()
			}
		}
	})
}
