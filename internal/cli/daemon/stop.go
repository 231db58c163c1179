package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/systemd"
)

// logHowToStop is for whoever starts a daemon in the background, and has only its log.
func logHowToStop(log *slog.Logger) {
	stop, restart := fmt.Sprintf("Ctrl-C, or kill %d", os.Getpid()), "stop it, and run it again"
	if systemd.Supervised() {
		stop, restart = systemd.StopCommand, systemd.RestartCommand
	}
	log.Info("running until it is stopped", "to_stop", stop, "to_restart", restart)
}

// alreadyRunning adds to the error of a locked folder how to stop the daemon that has it.
func alreadyRunning(ctx context.Context, dir string, locked error) error {
	pid := api.DaemonPID(ctx, dir)
	switch {
	case pid == 0: // An init or a join holds the lock, or a daemon that is stopping or in another container.
		return fault.From(locked).Fix("If it is stopping, try again in a moment. Otherwise stop it, or give this one its own --dir.")
	case systemd.Owns(dir) && systemd.Active():
		return fault.From(locked).Fix("It is the service. Restart it with `%s`, or stop it with `%s`.", systemd.RestartCommand, systemd.StopCommand)
	}
	return fault.From(locked).Fix("To restart that daemon, stop it with `kill %d` and run this again. For a second node, give another --dir.", pid)
}
