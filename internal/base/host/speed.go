package host

import (
	"math"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Speed returns one core's speed, in millions of trial steps a second. It is measured once.
func Speed() float64 { return speed() }

// The trial counts one thread's processor time, since at boot everything else is starting too.
var speed = sync.OnceValue(func() float64 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const steps = 1 << 19
	groups := make([]uint64, 1<<12)
	best := time.Duration(math.MaxInt64)
	for hash, trial := uint64(1), 0; trial < 3; trial++ {
		start := cpuTime(unix.CLOCK_THREAD_CPUTIME_ID)
		for range steps {
			hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15
			groups[hash>>52] += hash
		}
		best = min(best, cpuTime(unix.CLOCK_THREAD_CPUTIME_ID)-start)
	}
	return steps / 1e6 / max(best, time.Microsecond).Seconds()
})

func cpuTime(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // every Linux has the clocks of a thread and a process
	return time.Duration(now.Nano())
}
