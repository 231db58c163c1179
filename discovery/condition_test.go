package discovery

import (
	"math"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
)

func TestAConditionMovesOnlyOnAClearChange(t *testing.T) {
	var told Condition
	for _, step := range []struct{ load, celsius, wantLoad, wantCelsius float64 }{
		{0.02, 47, 0, 50},
		{0.15, 44, 0, 50},
		{0.1, 56, 0, 50},
		{0.63, 82, 0.75, 82.5},
		{0.62, 81, 0.75, 82.5},
		{0.02, 79, 0, 80},
		{math.Inf(1), 1e9, maxLoad, maxTemperature},
		{math.NaN(), -5, 0, 0},
	} {
		told = told.after(Condition{Load: step.load, Temperature: step.celsius})
		if told.Load != step.wantLoad || told.Temperature != step.wantCelsius {
			t.Errorf("%+v gives %+v", step, told)
		}
	}
}

func TestAConditionSpreadsWithNoAdvert(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	before := a.adverts.get("a").Seq
	for _, c := range []Condition{{Load: 1, Temperature: 85, Machine: 7}, {}, {Load: 0.5}} {
		a.SetCondition(c)
		meshtest.Eventually(t, "b hears of it", func() bool { return b.sees("a").Condition == c })
	}
	if a.adverts.get("a").Seq != before {
		t.Error("a condition made an advert, which every node writes to disk")
	}
	a.stop()
	meshtest.Eventually(t, "b forgets it", func() bool { return b.sees("a").Condition == Condition{} })
}
