package selection

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Judge returns why this node alone is unsuitable, or "". The reason reads after
// the node's name. The label comes first, so that a node which may not see the
// work tells nothing else. A peer can judge itself, with an RTT of zero.
func Judge(r Requirements, n Node) string {
	if why := r.Label.Shortfall(n.Member); why != "" {
		return why
	}
	missing := slices.IndexFunc(r.Tags, func(tag string) bool { return !slices.Contains(n.Member.Tags, tag) })
	switch {
	case n.Lacks != "":
		return n.Lacks
	case n.Slots <= 0:
		return "has no slots"
	case missing >= 0:
		return "has no tag " + r.Tags[missing]
	case len(r.Arch) > 0 && n.Arch == "":
		return "does not state its architecture"
	case len(r.Arch) > 0 && !slices.Contains(r.Arch, n.Arch):
		return fmt.Sprintf("is %s, not %s", n.Arch, strings.Join(r.Arch, " or "))
	case n.Memory < r.Memory:
		// Rounded apart, so that the two never read as equal.
		return fmt.Sprintf("has %d MB of memory, below %d MB", n.Memory/1e6, (r.Memory-1)/1e6+1)
	case r.MaxDelay > 0 && n.RTT > r.MaxDelay:
		return fmt.Sprintf("has a round trip of %v, above %v", roundAbove(n.RTT, r.MaxDelay), r.MaxDelay)
	case sane(n.Speed) < r.MinSpeed:
		return fmt.Sprintf("has speed %s, below %s", roundedDown(sane(n.Speed)), strconv.FormatFloat(r.MinSpeed, 'f', -1, 64))
	}
	return ""
}

// roundAbove rounds a delay as far as leaves it above its bound.
func roundAbove(delay, bound time.Duration) time.Duration {
	for step := time.Millisecond; step > 1; step /= 10 {
		if rounded := delay.Round(step); rounded > bound {
			return rounded
		}
	}
	return delay
}

// roundedDown prints a figure with one decimal at most.
func roundedDown(x float64) string { return strconv.FormatFloat(float64(int64(x*10))/10, 'f', -1, 64) }

// rejectWeak rejects the nodes that would hold the others up. Each is compared
// with all that passed Judge, so the order does not matter. Of two middle values
// the lower counts, so that one peer that overstates its speed cannot push out the rest.
func rejectWeak(minShare float64, verdicts []Verdict) {
	var all []float64
	for _, v := range verdicts {
		if v.chosen() {
			all = append(all, v.Node.nominal())
		}
	}
	if len(all) < 2 {
		return
	}
	slices.Sort(all)
	for i, v := range verdicts {
		if !v.chosen() || v.Node.Local {
			continue
		}
		own, middle := v.Node.nominal(), (len(all)-2)/2
		if own <= all[middle] { // Its own place is left out.
			middle++
		}
		if median := all[middle]; own < sane(minShare)*median {
			verdicts[i].Reason = fmt.Sprintf("has %s%% of the others' median capacity, below %.4g%%", roundedDown(100*own/median), 100*minShare)
		}
	}
}
