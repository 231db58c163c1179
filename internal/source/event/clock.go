package event

import "github.com/edged/edged/internal/base/clock"

const (
	// A change of more than maxDrift in the time of day, against the uptime, is a step. It is believed once it has lasted for stepTrial.
	maxDrift  = second
	stepTrial = 10 * second
	// A clock that is ahead by up to maxSlew runs at half speed until it is right. One that is further ahead is set back.
	maxSlew = 60 * second
	// bootTrial is how long a time of day that is behind the log is doubted, since a board with no battery boots so.
	bootTrial = 600 * second
)

// Clock tells the time at which events arrive. It follows the time of day, but passes over a step that
// is soon undone, and goes back only if it is more than a minute ahead. So windows neither leap nor stop.
type Clock struct {
	// now is the time that it last told, at that uptime.
	now, uptime int64
	// epoch is the time of day that it believes, less the uptime. doubted is another, which has held since an uptime.
	epoch, doubted, since int64
	// rewindAt is the uptime before which it does not go back.
	rewindAt int64
}

// NewClock returns one that goes on from a log's last arrival, or from NoTime.
func NewClock(r clock.Reading, last int64) Clock {
	uptime, wall := r.Uptime.Microseconds(), r.Wall.UnixMicro()
	return Clock{now: max(wall, last), uptime: uptime, epoch: wall - uptime, doubted: wall - uptime, rewindAt: uptime + bootTrial}
}

// Now takes a reading of this boot, and returns the time, and whether that has gone back.
func (c *Clock) Now(r clock.Reading) (now int64, rewound bool) {
	uptime := max(r.Uptime.Microseconds(), c.uptime)
	c.observe(r.Wall.UnixMicro()-uptime, uptime)
	right, least := c.epoch+uptime, c.now+uptime/2-c.uptime/2
	c.now, c.uptime = max(right, least), uptime
	if c.now-right > maxSlew && uptime >= c.rewindAt {
		c.now = right
		return c.now, true
	}
	return c.now, false
}

// observe decides whether to believe the time of day, which is given less the uptime.
func (c *Clock) observe(epoch, uptime int64) {
	differs := func(from int64) bool { return max(epoch-from, from-epoch) > maxDrift }
	switch {
	case !differs(c.epoch):
		c.epoch, c.doubted = epoch, epoch
	case differs(c.doubted):
		c.doubted, c.since = epoch, uptime
	case uptime-c.since >= stepTrial:
		c.epoch, c.rewindAt = epoch, uptime
	}
}
