package engine

import (
	"math"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// stepsPerRow is how many steps of the trial take as long as DuckDB spends on a
// row in a typical scan, join or grouping.
const stepsPerRow = 16

// measureSpeed returns the rows that this machine processes in a second, rounded
// to a power of two so that like machines come out alike. It counts one thread's
// processor time, since at boot everything else is starting too.
func measureSpeed() float64 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const steps = 1 << 19
	groups := make([]uint64, 1<<12)
	best := time.Duration(math.MaxInt64)
	for hash, trial := uint64(1), 0; trial < 3; trial++ {
		start := threadTime()
		for range steps {
			hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15
			groups[hash>>52] += hash
		}
		best = min(best, threadTime()-start)
	}
	perCore := steps / stepsPerRow / max(best, time.Microsecond).Seconds()
	return math.Exp2(math.Round(math.Log2(perCore * float64(runtime.GOMAXPROCS(0)))))
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}
