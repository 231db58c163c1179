package daemon

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/edged/edged/internal/engine"
)

const (
	// IdleAfter is the time in which an idle node uses under idleCPU, which is more
	// than gossip takes. A trim slows the next query by some milliseconds, so
	// it must not come between those of someone at work.
	IdleAfter = 30 * time.Second
	idleCPU   = 300 * time.Millisecond
	// worthTrimming is the growth since the last trim that calls for another.
	worthTrimming = 24 << 20
)

// trimWhenIdle gives memory back after the start, and whenever the process has
// grown and is idle. It would otherwise keep its peak, which a small board needs
// for its other work.
func trimWhenIdle(ctx context.Context) {
	var trimmedTo int
	before := processorTime()
	for {
		if processorTime()-before <= idleCPU && resident() > trimmedTo+worthTrimming {
			debug.FreeOSMemory()
			engine.Trim()
			trimmedTo = resident()
		}
		before = processorTime()
		select {
		case <-ctx.Done():
			return
		case <-time.After(IdleAfter):
		}
	}
}

// resident returns the process's RSS in bytes, or 0 if the kernel does not tell.
func resident() int {
	var size, pages int
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * os.Getpagesize()
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
