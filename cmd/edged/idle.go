package main

import (
	"context"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/edged/edged/internal/engine"
)

const (
	// A node is idle when it has used under idleCPU, which is more than gossip
	// takes, in idleAfter. A trim slows the next query by some milliseconds, so
	// it must not come between those of someone at work.
	idleAfter = 30 * time.Second
	idleCPU   = 300 * time.Millisecond
)

// trimWhenIdle gives memory back after the start, and each time that the process
// falls idle. It would otherwise keep its peak, which a small board needs for its
// other work.
func trimWhenIdle(ctx context.Context) {
	trimmed := false
	for before := processorTime(); ; {
		if now := processorTime(); now-before > idleCPU {
			trimmed = false
		} else if !trimmed {
			debug.FreeOSMemory()
			engine.Trim()
			trimmed = true
		}
		before = processorTime()
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleAfter):
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
