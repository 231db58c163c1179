package coordinator

import (
	"testing"
	"time"

	"github.com/edged/edged/internal/query/protocol"
)

func TestTimeSpentSendingAddsLittleToTheTimeout(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ heard, made, want time.Duration }{
		{800 * ms, 0, 700 * ms},
		{16000 * ms, 0, 2600 * ms},
		{time.Hour, 0, protocol.Heartbeat.Timeout},
		{time.Hour, 800 * ms, 1100 * ms},
		{1600 * ms, 800 * ms, 800 * ms},
	} {
		if got := failoverTimeout(c.heard, c.made); got != c.want {
			t.Errorf("heard at %v and made at %v: got %v, want %v", c.heard, c.made, got, c.want)
		}
	}
}
