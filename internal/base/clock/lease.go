package clock

import "time"

// slack is how far the time of day may be behind before a lease is in doubt.
const slack = time.Hour

// Lease is what is left of a credential's life. It never grows. Within the boot in which it
// was granted, uptime alone spends it. After that the time of day must tell how long the
// machine was off, so it runs out by whichever clock says so first.
type Lease struct {
	// Left is as of the reading AsOf, and Ends is the time of day at which none is.
	Left time.Duration
	AsOf Reading
	Ends time.Time
	// Rebooted says that the boot in which it was granted is over.
	Rebooted bool
}

// NewLease returns one that begins now.
func NewLease(now Reading, life time.Duration) Lease {
	return Lease{Left: life, AsOf: now, Ends: now.Wall.Add(life)}
}

// At returns the lease as of a later reading.
func (l Lease) At(now Reading) Lease {
	left := l.Left - now.Since(l.AsOf)
	if !l.Rebooted && now.Boot == l.AsOf.Boot {
		return NewLease(now, left)
	}
	return Lease{Left: min(left, l.Ends.Sub(now.Wall)), AsOf: now, Ends: l.Ends, Rebooted: true}
}

// Expired reports whether none is left.
func (l Lease) Expired() bool { return l.Left <= 0 }

// InDoubt reports whether the time of day has gone back, so that it may have run out unseen.
func (l Lease) InDoubt() bool { return l.Ends.Sub(l.AsOf.Wall) > l.Left+slack }
