// Package clock measures ages without trusting the time of day. A board with no
// battery boots with a wrong date, and its clock is then stepped by days or years.
package clock

import "time"

// Reading is what a machine's clocks say at one moment. It can be stored.
type Reading struct {
	// Wall is the time of day, which may be wrong.
	Wall time.Time
	// Uptime counts from the boot that Boot names, sleep included. Nothing steps it.
	Boot   [16]byte
	Uptime time.Duration
}

// Clock takes a reading.
type Clock func() Reading

// Since returns the time that has surely passed since an earlier reading. That is
// all of it within one boot, and none of it otherwise.
func (r Reading) Since(earlier Reading) time.Duration {
	if r.Boot != earlier.Boot {
		return 0
	}
	return max(r.Uptime-earlier.Uptime, 0)
}
