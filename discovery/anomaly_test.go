package discovery

import (
	"testing"
	"time"
)

func TestWhichTransfersCallForACheck(t *testing.T) {
	type transfer struct {
		bytes   int64
		sending time.Duration
	}
	path := Link{20 * ms, 10e6}
	onTime, late, short := transfer{30e3, 3 * ms}, transfer{30e3, 30 * ms}, transfer{5e3, 5 * ms}
	for name, c := range map[string]struct {
		transfers []transfer
		want      probeReason // of the last; unmeasured is no check
	}{
		"one late":                 {[]transfer{late}, unmeasured},
		"two late":                 {[]transfer{late, late}, maybeSlower},
		"one on time between":      {[]transfer{late, onTime, late}, unmeasured},
		"one too short between":    {[]transfer{late, short, late}, maybeSlower},
		"small and very late":      {[]transfer{{5e3, 200 * ms}}, maybeSlower},
		"sharing with another":     {[]transfer{{1e6, 200 * ms}}, unmeasured},
		"much faster than thought": {[]transfer{{1e6, 30 * ms}}, maybeFaster},
	} {
		history := newLinkHistory()
		for i, sent := range c.transfers {
			want := unmeasured
			if i == len(c.transfers)-1 {
				want = c.want
			}
			if reason, check := history.addTransfer("b", path, sent.bytes, path.RTT+sent.sending); check != (want != unmeasured) || check && reason != want {
				t.Errorf("%s: transfer %d gave %v, %v", name, i, reason, check)
			}
		}
	}
}
