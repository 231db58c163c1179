package systemd

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/edged/edged/internal/base/heartbeat"
)

const (
	// maxBeat is the longest wait between checks. Eight fit in the unit's watchdog,
	// so that a board which is only busy is not killed.
	maxBeat = 15 * time.Second
	// extension is how much longer a start or a reload may take after each good check.
	extension = 2 * time.Minute
)

// Supervised reports whether systemd runs this process.
func Supervised() bool { return os.Getenv("NOTIFY_SOCKET") != "" }

// Ready tells systemd, if it runs this process, that the node is ready.
func Ready() { notify(daemon.SdNotifyReady) }

// Stopping tells it that the node has begun to stop.
func Stopping() { notify(daemon.SdNotifyStopping) }

// notify can drop an error: systemd acts on the message that it misses.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }

// Beat tells systemd that the daemon lives each time that responsive says so,
// until ctx ends. That holds off the watchdog, and the timeout of a start or a
// reload, which take as long as the tables do. Outside systemd it returns at once.
func Beat(ctx context.Context, responsive func(context.Context) bool) {
	if !Supervised() {
		return
	}
	every := maxBeat
	if watchdog, err := daemon.SdWatchdogEnabled(false); err == nil && watchdog > 0 {
		every = min(every, watchdog/4)
	}
	beats := heartbeat.Policy{Interval: every}
	for beats.Wait(ctx, nil) {
		if responsive(ctx) {
			notify(fmt.Sprintf("%s\nEXTEND_TIMEOUT_USEC=%d", daemon.SdNotifyWatchdog, extension.Microseconds()))
		}
	}
}
