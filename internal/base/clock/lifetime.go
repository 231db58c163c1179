package clock

import "time"

// slack is how far the time of day may be behind before it counts as having gone back.
const slack = time.Hour

// Lifetime is what is left of a credential's life. It never grows. Within the boot in which it
// was granted, uptime alone spends it. After that the time of day must tell how long the
// machine was off, so it runs out by whichever clock says so first.
type Lifetime struct {
	// Left is as of the reading AsOf, and Ends is the time of day at which none is.
	Left time.Duration
	AsOf Reading
	Ends time.Time
	// Rebooted says that the boot in which it was granted is over.
	Rebooted bool
}

// NewLifetime returns one that begins now.
func NewLifetime(now Reading, life time.Duration) Lifetime {
	return Lifetime{Left: life, AsOf: now, Ends: now.Wall.Add(life)}
}

// At returns the lifetime as of a later reading.
func (l Lifetime) At(now Reading) Lifetime {
	left := l.Left - now.Since(l.AsOf)
	if !l.Rebooted && now.Boot == l.AsOf.Boot {
		return NewLifetime(now, left)
	}
	return Lifetime{Left: min(left, l.Ends.Sub(now.Wall)), AsOf: now, Ends: l.Ends, Rebooted: true}
}

// Expired reports whether none is left.
func (l Lifetime) Expired() bool { return l.Left <= 0 }

// ClockWentBack reports whether the time of day has gone back, so that it may have run out unseen.
func (l Lifetime) ClockWentBack() bool { return l.Ends.Sub(l.AsOf.Wall) > l.Left+slack }
