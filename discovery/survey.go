package discovery

import (
	"math/rand/v2"
	"time"
)

const (
	// A link that plans avoid carries no transfers, and only a probe can clear its name.
	reprobeAge      = 30 * time.Minute
	reprobeInterval = 10 * time.Minute
	// surveyRetry spaces the probes of a link that fails them, or keeps reconnecting.
	surveyRetry = 20 * time.Second
)

// surveyed is the last routine probe of a link.
type surveyed struct {
	at         time.Time
	connection uint64 // zero if the probe failed
}

// survey probes each new connection, whose congestion window is still narrow, and
// now and then a link that has long gone unmeasured. A cluster has n² links, often
// on one radio channel, so the gap grows with n² to keep probes from timing each other.
func (d *Discovery) survey() {
	done := map[string]surveyed{}
	lastProbe, untold := time.Now(), false
	for {
		n := time.Duration(len(d.mesh.Peers()) + 1)
		if !pause(d.ctx, max(n*n*5*time.Millisecond, 100*time.Millisecond), nil) {
			return
		}
		p, connection := d.nextToSurvey(done, time.Since(lastProbe) > reprobeInterval)
		if p == nil {
			if untold {
				d.hurryNews()
			}
			untold = false
			continue
		}
		if !d.remeasure(p, unknown, false) {
			connection = 0
		}
		lastProbe, untold = time.Now(), true
		done[p.name] = surveyed{lastProbe, connection}
	}
}

func (d *Discovery) nextToSurvey(done map[string]surveyed, orOldest bool) (next *tended, connection uint64) {
	peers, oldest := d.mesh.Peers(), time.Now().Add(-reprobeAge)
	for _, i := range rand.Perm(len(peers)) {
		name := peers[i].Certificate.Name()
		p, last := d.tendedPeer(name), done[name]
		switch {
		case p == nil || peers[i].Connection == 0 || d.links.own(name).RTT == 0 || time.Since(last.at) < surveyRetry:
		case last.connection != peers[i].Connection:
			return p, peers[i].Connection
		case orOldest && last.at.Before(oldest):
			next, connection, oldest = p, peers[i].Connection, last.at
		}
	}
	return next, connection
}
