package selection

import (
	"cmp"
	"time"
)

const (
	// busyShare is what new work gets of a node whose cores are all in use. The
	// kernel still gives it turns, so it is not zero.
	busyShare = 0.25
	// A Raspberry Pi slows its clock from throttleFrom, and at throttleFull it runs
	// at about hotShare of its speed.
	throttleFrom, throttleFull = 80.0, 85.0
	hotShare                   = 0.5
	// assumedUnitTime stands in until a unit has been timed.
	assumedUnitTime = time.Second
)

// rate sets the capacity and the gain of the chosen nodes.
func rate(r Requirements, verdicts []Verdict) {
	work := cmp.Or(max(r.UnitTime, 0), assumedUnitTime).Seconds() * referenceSpeed(verdicts)
	var total, chosen float64
	for i, v := range verdicts {
		if !v.chosen() {
			continue
		}
		n := v.Node
		capacity := n.nominal() * afterLoad(sane(n.Load)) * afterHeat(sane(n.Temperature))
		// The next unit travels while one runs, so the slower of the two sets the pace.
		if bytes, rate := sane(r.UnitBytes), sane(n.Rate); !n.Local && bytes > 0 && rate > 0 && work > 0 {
			capacity = min(capacity, work*rate/bytes)
		}
		verdicts[i].Capacity = capacity
		total += capacity
		chosen++
	}
	for i, v := range verdicts {
		if total > 0 {
			verdicts[i].Gain = v.Capacity / total
		} else if v.chosen() {
			verdicts[i].Gain = 1 / chosen
		}
	}
}

// referenceSpeed is that of the slot on which a unit takes UnitTime: the local
// node's, even if it is rejected, or else the slowest chosen one's.
func referenceSpeed(verdicts []Verdict) (slowest float64) {
	for _, v := range verdicts {
		switch speed := sane(v.Node.Speed); {
		case speed > 0 && v.Node.Local:
			return speed
		case speed > 0 && v.chosen():
			slowest = min(cmp.Or(slowest, speed), speed)
		}
	}
	return slowest
}

// afterLoad is the share of a node's speed that its load leaves. It falls in a line to busyShare.
func afterLoad(load float64) float64 {
	if load > 1 {
		return busyShare / load
	}
	return 1 - (1-busyShare)*load
}

// afterHeat is the share that its temperature leaves.
func afterHeat(celsius float64) float64 {
	throttled := min(max(celsius-throttleFrom, 0)/(throttleFull-throttleFrom), 1)
	return 1 - (1-hotShare)*throttled
}

// better orders chosen nodes. Of two with one capacity, the nearer comes first, and then the cooler.
func better(a, b Verdict) int {
	return cmp.Or(
		cmp.Compare(b.Capacity, a.Capacity),
		cmp.Compare(max(a.Node.RTT, 0), max(b.Node.RTT, 0)),
		cmp.Compare(sane(a.Node.Temperature), sane(b.Node.Temperature)),
	)
}
