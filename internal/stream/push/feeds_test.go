package push

import (
	"testing"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The feeds here read the columns k and v of the stream s.
const (
	kColumn = iota
	vColumn
)

var hugeint = vector.Type{Name: "HUGEINT", Form: vector.Wide}

func kIs(k string) plan.Term { return plan.Term{Column: kColumn, Values: []vector.Value{{Text: k}}} }

func vAbove(v int64) plan.Term {
	return plan.Term{Column: vColumn, Op: plan.Greater, Values: []vector.Value{{Int: v}}}
}

// holds is a condition over c0, which is k, and c1, which is v.
func holds(sql string) plan.Term {
	program := vector.Program{Inputs: []vector.Type{vector.Varchar, vector.Bigint}, SQL: []string{sql}, Outputs: []vector.Type{vector.Boolean}, Zone: "UTC"}
	return plan.Term{Calc: &plan.Calc{Program: program, Reads: []int{kColumn, vColumn}, Text: []string{"the condition"}}, Values: []vector.Value{{Int: 1}}}
}

// filter gives k and v of each event that passes.
func filter(terms ...plan.Term) *plan.Feed {
	return &plan.Feed{
		Stream: "s", Columns: []plan.Column{{Name: "k", Type: vector.Varchar}, {Name: "v", Type: vector.Bigint}},
		EachEvent: true, Filter: plan.Filter{Terms: terms},
		Select: plan.Projection{Items: []plan.Item{{Type: vector.Varchar, Index: kColumn}, {Type: vector.Bigint, Index: vColumn}}},
	}
}

// sums gives each k's sum of v for tumbling windows of ten seconds.
func sums(terms ...plan.Term) *plan.Feed {
	f := filter(terms...)
	f.EachEvent, f.Window = false, plan.Window{Kind: plan.Hopping, Size: 10e6, Slide: 10e6}
	f.Roll = &plan.Aggregate{Keys: []int{0}, Calls: []plan.Call{{Func: plan.Sum, Args: []int{1}, Types: []vector.Type{hugeint}}}}
	return f
}

// lastRows gives the events for a window of each k's last rows.
func lastRows(size int64) *plan.Feed {
	f := filter()
	f.EachEvent, f.Window, f.By = false, plan.Window{Kind: plan.Rows, Size: size}, []int{kColumn}
	return f
}

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func second(s int) int64 { return epoch.UnixMicro() + int64(s)*1e6 }
