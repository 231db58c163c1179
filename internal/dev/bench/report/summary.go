package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// What edged aims for.
const (
	targetSpeedup      = 5
	targetTrafficRatio = 5 // times less traffic
	targetRSS          = 512 << 20
)

func geometricMean(queries []int, of func(query int) float64) float64 {
	var logs float64
	for _, q := range queries {
		logs += math.Log(of(q))
	}
	return math.Exp(logs / float64(len(queries)))
}

// overall has a system's geometric mean time and total traffic. It is a lower bound, or void, if any part is.
func (r Run) overall(s System) Result {
	all := Result{MS: geometricMean(r.Queries, func(q int) float64 { return s.Results[q].MS }), Links: map[string]int64{}}
	all.FirstMS = geometricMean(r.Queries, func(q int) float64 { return s.Results[q].FirstMS })
	for _, q := range r.Queries {
		res := s.Results[q]
		for link, n := range res.Links {
			all.Links[link] += n
		}
		all.TimedOut = all.TimedOut || res.TimedOut
		if res.Failure != "" {
			all.MS, all.Failure = 0, res.Failure
		}
	}
	return all
}

func (r Run) overallFloor() float64 {
	return geometricMean(r.Queries, func(q int) float64 { return r.FloorMS[q] })
}

// target is a claim, and the figure that decides it.
type target struct {
	claim, figure string
	holds         bool
}

// targets judges those that the run has the figures for.
func (r Run) targets() (list []target) {
	edged, ok := r.system(Edged)
	if !ok {
		return nil
	}
	ours := r.overall(edged)
	if ours.Failure != "" || ours.TimedOut {
		return []target{{"edged answers every query rightly", "see the failures", false}}
	}
	if r.MemoryLimit != "" && len(edged.PeakRSS) > 0 {
		peak := slices.Max(slices.Collect(maps.Values(edged.PeakRSS)))
		list = append(list, target{fmt.Sprintf("each node peaks under %d MiB", targetRSS>>20), fmt.Sprintf("%d MiB", peak>>20), peak < targetRSS})
	}
	if labelled, ok := r.system(Labelled); ok {
		unlabelled, _ := r.system(Unlabelled)
		with, without := r.overall(labelled), r.overall(unlabelled)
		list = append(list, target{"labels that forbid nothing add under 5%",
			fmt.Sprintf("%+.1f%%, and %+.1f%% on a first run", 100*(with.MS/without.MS-1), 100*(with.FirstMS/without.FirstMS-1)),
			with.Failure == "" && with.MS < 1.05*without.MS})
	}
	postgres, ok := r.system(Postgres)
	theirs := r.overall(postgres)
	if !ok || theirs.Failure != "" {
		return list
	}
	list = append(list, target{fmt.Sprintf("the geometric mean is at least %d× faster", targetSpeedup),
		speedup(ours, theirs), theirs.MS >= targetSpeedup*ours.MS})
	if r.Layout != "Silos" {
		return list
	}
	var slower []string
	for _, q := range r.Queries {
		if edged.Results[q].MS > postgres.Results[q].MS {
			slower = append(slower, fmt.Sprint(q))
		}
	}
	which := "none is"
	if len(slower) > 0 {
		which = "slower on " + strings.Join(slower, ", ")
	}
	return append(list, target{"no query is slower", which, len(slower) == 0},
		target{fmt.Sprintf("the traffic is at least %d× less", targetTrafficRatio), trafficRatio(ours, theirs), theirs.Bytes() >= targetTrafficRatio*ours.Bytes()})
}

func speedup(ours, theirs Result) string { return ratio(ours, theirs, theirs.MS/ours.MS) }

func trafficRatio(ours, theirs Result) string {
	return ratio(ours, theirs, float64(theirs.Bytes())/float64(ours.Bytes()))
}

func ratio(ours, theirs Result, value float64) string {
	if ours.Failure != "" || theirs.Failure != "" || ours.TimedOut || math.IsInf(value, 0) || math.IsNaN(value) {
		return "–"
	}
	digits := 2
	if value >= 10 {
		digits = 1
	}
	return theirs.cell(fmt.Sprintf("%.*f×", digits, value))
}

// cell qualifies a figure of the result.
func (r Result) cell(figure string) string {
	switch {
	case r.Failure != "":
		return "failed"
	case r.TimedOut:
		return "≥ " + figure
	}
	return figure
}
