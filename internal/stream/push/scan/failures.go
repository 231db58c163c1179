package scan

import (
	"sync"
	"time"
)

// describeEvery is how often a failure is put into words, which is dear.
const describeEvery = 10 * time.Second

// Failures counts the events that a feed leaves out.
type Failures struct {
	count int64
	// describe is for one that failed at described.
	describe  func() string
	described time.Duration
}

// Note is an operator.Env's Fail.
func (f *Failures) Note(count int64, describe func() string) {
	f.count += count
	if now := clock(); f.describe == nil || now-f.described > describeEvery {
		f.describe, f.described = sync.OnceValue(describe), now
	}
}

// Take returns the count since the last call, and unless that is 0 a function that describes a recent failure.
func (f *Failures) Take() (count int64, describe func() string) {
	count, f.count = f.count, 0
	if count == 0 {
		return 0, nil
	}
	return count, f.describe
}
