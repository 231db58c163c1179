package host

import (
	"sync"
	"testing"
	"testing/fstest"
	"time"
)

// files takes paths and contents by turns.
func files(list ...string) fstest.MapFS {
	m := fstest.MapFS{}
	for i := 0; i < len(list); i += 2 {
		m[list[i]] = &fstest.MapFile{Data: []byte(list[i+1] + "\n")}
	}
	return m
}

func TestQuotas(t *testing.T) {
	const own, at = "proc/self/cgroup", cgroupMount + "/"
	for name, c := range map[string]struct {
		files fstest.MapFS
		cores float64
		used  time.Duration
	}{
		"no groups": {files(), 0, 0},
		"v2, free":  {files(own, "0::/a", at+"a/cpu.max", "max 100000"), 0, 0},
		"v2, container": {
			files(own, "0::/", at+"cpu.max", "50000 100000", at+"cpu.stat", "usage_usec 7\nuser_usec 5"), 0.5, 7 * time.Microsecond,
		},
		"v2, tighter above": {
			files(own, "0::/a/b", at+"a/b/cpu.max", "300 100", at+"a/cpu.max", "150 100", at+"a/cpu.stat", "usage_usec 2"), 1.5, 2 * time.Microsecond,
		},
		"v1, free": {files(own, "1:cpu:/\n0::/", at+"cpu/cpu.cfs_quota_us", "-1", at+"cpu/cpu.cfs_period_us", "100"), 0, 0},
		"v1, container": {
			files(own, "3:cpuset:/x\n2:cpu,cpuacct:/docker/1", at+"cpu/cpu.cfs_quota_us", "25", at+"cpu/cpu.cfs_period_us", "100", at+"cpuacct/cpuacct.usage", "9"), 0.25, 9,
		},
		"v1, not counted": {
			files(own, "2:cpuacct:/\n1:cpu:/a", at+"cpu/a/cpu.cfs_quota_us", "50", at+"cpu/a/cpu.cfs_period_us", "100", at+"cpuacct/cpuacct.usage", "9"), 0.5, 0,
		},
	} {
		q, capped := findQuota(c.files)
		if used, counted := q.used(c.files); q.cores != c.cores || capped != (c.cores > 0) || used != c.used || counted != (c.used > 0) {
			t.Errorf("%s: got %+v, which used %v", name, q, used)
		}
	}
}

func TestOnlyAllowedCoresCount(t *testing.T) {
	stat := files("proc/stat", "cpu  9 9 9 9 9 9 9 9\ncpu0 50 0 0 0 0 0 0 0\ncpu1 1 2 3 400 500 4 5 600\nintr 1 2 3 4 5 6 7 8")
	if busy, ok := busyTime(stat, func(core int) bool { return core == 1 }); busy != 15*tick || !ok {
		t.Errorf("got %v, %v", busy, ok)
	}
}

func TestTemperatureIsTheHottestSoundSensor(t *testing.T) {
	const zone = "sys/class/thermal/thermal_zone"
	if got := temperature(files(zone+"0/temp", "48500", zone+"1/temp", "-273000", zone+"2/temp", "255000", zone+"3/temp", "40000")); got != 48.5 {
		t.Errorf("got %v", got)
	}
}

func TestBackgroundLeavesOutOurOwnWork(t *testing.T) {
	var b Background
	for _, step := range []struct {
		what     string
		times    int
		all, own float64
		worked   bool
		want     float64
	}{
		{"queries on an idle node", 9, 1, 1, true, 0},
		{"a moment's load", 1, 1, 0, false, 0},
		{"a lasting load, in this process", 2, 1, 1, false, 1},
		{"queries on a busy node", 9, 1, 0.5, true, 1},
		{"the load ends among queries", 2, 0.25, 0.25, true, 0.25},
		{"a load starts among queries", 2, 1, 0.25, true, 0.75},
	} {
		var got float64
		for range step.times {
			got = b.add(step.all, step.own, step.worked)
		}
		if got != step.want {
			t.Errorf("%s: got %v, want %v", step.what, got, step.want)
		}
	}
}

func TestThisMachine(t *testing.T) {
	if !(Speed() > 0) || !(Cores() > 0) || Memory() == 0 || Temperature() < 0 {
		t.Errorf("speed %v, %v cores, %d bytes, %v °C", Speed(), Cores(), Memory(), Temperature())
	}
	var m Meter
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if load := m.Load(); !(load >= 0 && load <= 1) {
				t.Errorf("the load is %v", load)
			}
		})
	}
	readers.Wait()
}
