package discovery

import (
	"testing"
	"time"
)

func TestWhichTransfersRaiseAnAlarm(t *testing.T) {
	type transfer struct {
		bytes   int64
		sending time.Duration
	}
	path := Link{20 * ms, 10e6}
	onTime, late, short := transfer{30e3, 3 * ms}, transfer{30e3, 30 * ms}, transfer{5e3, 5 * ms}
	for name, c := range map[string]struct {
		transfers []transfer
		want      suspicion // of the last; unknown is no alarm
	}{
		"one late":                 {[]transfer{late}, unknown},
		"two late":                 {[]transfer{late, late}, slower},
		"one on time between":      {[]transfer{late, onTime, late}, unknown},
		"one too short between":    {[]transfer{late, short, late}, slower},
		"small and very late":      {[]transfer{{5e3, 200 * ms}}, slower},
		"sharing with another":     {[]transfer{{1e6, 200 * ms}}, unknown},
		"much faster than thought": {[]transfer{{1e6, 30 * ms}}, faster},
	} {
		w := newWatch()
		for i, sent := range c.transfers {
			want := unknown
			if i == len(c.transfers)-1 {
				want = c.want
			}
			if why, alarming := w.weigh("b", path, sent.bytes, path.RTT+sent.sending); alarming != (want != unknown) || alarming && why != want {
				t.Errorf("%s: transfer %d gave %v, %v", name, i, why, alarming)
			}
		}
	}
}
