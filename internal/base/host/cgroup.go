package host

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

const cgroupMount = "sys/fs/cgroup"

// quota is the tightest cap on this process's processor time.
type quota struct {
	cores float64
	// counter is the file that counts the capped group's time, or "" if none does.
	counter string
}

// findQuota looks at this process's control group and all above it. A container
// may have its own group mounted as the top, and the walk ends there too.
func findQuota(files fs.FS) (tightest quota, ok bool) {
	cpu, v1 := groupOf(files, "cpu")
	accounted, _ := groupOf(files, "cpuacct")
	group := cpu
	if !v1 {
		group, _ = groupOf(files, "")
	}
	for ; ; group = path.Dir(group) {
		var allowed, period, counter string
		if v1 {
			dir := path.Join(cgroupMount, "cpu", group)
			allowed, period = read(files, dir+"/cpu.cfs_quota_us"), read(files, dir+"/cpu.cfs_period_us")
			// Version 1 counts in a hierarchy apart, which need not have the same groups.
			if accounted == cpu {
				counter = path.Join(cgroupMount, "cpuacct", group, "cpuacct.usage")
			}
		} else {
			dir := path.Join(cgroupMount, group)
			allowed, period, _ = strings.Cut(read(files, dir+"/cpu.max"), " ")
			counter = dir + "/cpu.stat"
		}
		if a, p := number(allowed), number(period); a > 0 && p > 0 && (!ok || a/p < tightest.cores) {
			tightest, ok = quota{a / p, counter}, true
		}
		if group == "/" {
			return tightest, ok
		}
	}
}

// groupOf returns this process's group under a controller. Version 2 has the controller "".
func groupOf(files fs.FS, controller string) (string, bool) {
	for line := range strings.Lines(read(files, "proc/self/cgroup")) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 && slices.Contains(strings.Split(f[1], ","), controller) {
			return path.Join("/", f[2]), true
		}
	}
	return "/", false
}

// used returns the processor time that the group has had, if it is counted.
func (q quota) used(files fs.FS) (time.Duration, bool) {
	text := read(files, q.counter)
	if rest, v2 := strings.CutPrefix(text, "usage_usec "); v2 {
		micros, _, _ := strings.Cut(rest, "\n")
		return time.Duration(number(micros)) * time.Microsecond, true
	}
	return time.Duration(number(text)), number(text) > 0
}
