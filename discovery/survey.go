package discovery

import (
	"math/rand/v2"
	"time"
)

// surveyRetry spaces the probes of a link that fails them, or keeps reconnecting.
const surveyRetry = 20 * time.Second

// surveyed is the survey's last probe of a link.
type surveyed struct {
	at         time.Time
	connection uint64 // zero if the probe failed
}

// survey probes each new connection, whose congestion window is still narrow. A
// cluster has n² links, often on one radio channel, so the gap grows with n² to keep
// probes from timing each other.
func (d *Discovery) survey() {
	done := map[string]surveyed{}
	for untold := false; ; {
		n := time.Duration(len(d.mesh.Peers()) + 1)
		if !pause(d.ctx, max(n*n*5*time.Millisecond, 100*time.Millisecond), nil) {
			return
		}
		p, connection := d.nextToSurvey(done)
		if p == nil {
			if untold {
				d.hurryNews()
			}
			untold = false
			continue
		}
		if !d.remeasure(p, unknown) {
			connection = 0
		}
		done[p.name], untold = surveyed{time.Now(), connection}, true
	}
}

func (d *Discovery) nextToSurvey(done map[string]surveyed) (_ *tended, connection uint64) {
	peers := d.mesh.Peers()
	for _, i := range rand.Perm(len(peers)) {
		name, connection := peers[i].Certificate.Name(), peers[i].Connection
		p, last := d.tendedPeer(name), done[name]
		fresh := peers[i].Direct && connection != last.connection
		if p != nil && fresh && time.Since(last.at) >= surveyRetry && d.links.own(name).RTT > 0 {
			return p, connection
		}
	}
	return nil, 0
}
