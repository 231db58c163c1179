package host

import (
	"fmt"
	"hash/fnv"
	"slices"
)

// Background measures sustained load, less the work that is placed by that measure. If such
// work counted, it would move off a node because of its own load, and then move back.
// The zero value is ready. It is for one goroutine.
type Background struct {
	meter  Meter
	recent [3]float64
}

// Load takes a reading, and returns the median of the last three. The caller says
// whether this process has done any such work since the last.
func (b *Background) Load(worked bool) float64 {
	all, own := b.meter.shares()
	return b.add(all, own, worked)
}

func (b *Background) add(all, own float64, worked bool) float64 {
	load := all
	if worked {
		// Any part of our own time may have been that work, so the last figure
		// stands unless the reading rules it out.
		load = min(max(b.median(), all-own), all)
	}
	b.recent = [...]float64{b.recent[1], b.recent[2], load}
	return b.median()
}

func (b *Background) median() float64 { return slices.Sorted(slices.Values(b.recent[:]))[1] }

// Machine returns a number that is the same for processes that compete for the
// same cores. It is 0 under a quota, which gives a process a share of its own.
func Machine() uint64 {
	boot := read(root, "proc/sys/kernel/random/boot_id")
	set, known := affinity()
	if _, capped := findQuota(root); capped || !known || boot == "" {
		return 0
	}
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, boot, set) // a hash takes every write
	return h.Sum64()
}
