package drive

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheWaitEndsWithTheProbesOrWithPatience(t *testing.T) {
	for _, probing := range []time.Duration{0, 3 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			quiet, err := AwaitQuiet(t.Context(), func() (int64, error) { return 1e9 + min(time.Since(start), probing).Microseconds(), nil })
			if took := time.Since(start); err != nil || quiet != (probing < QuietTimeout) || took != min(probing+time.Second, QuietTimeout) {
				t.Errorf("with probes for %v it gave %v, %v after %v", probing, quiet, err, took)
			}
		})
	}
}
