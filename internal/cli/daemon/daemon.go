// Package daemon runs a node as a process of its own: it answers systemd, reloads on request,
// says how to stop it, and gives memory back when idle. A program that embeds a node does none of that.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/systemd"
	"github.com/edged/edged/internal/cluster/state"
)

// Run returns when ctx has ended and the node has stopped. The token is for a folder with no identity.
func Run(ctx context.Context, dir, joinToken string, reload <-chan os.Signal) error {
	// The status reads every part of the node, so one that is stuck keeps it from answering.
	self, err := api.NewClient(dir)
	if err != nil {
		return err
	}
	stopBeating := life.Start(ctx, func(ctx context.Context) { systemd.Beat(ctx, self.Responsive) })
	defer stopBeating()

	tuneHeap()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	node, err := agent.Start(ctx, dir, agent.Options{JoinToken: joinToken, Log: log})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if errors.Is(err, state.ErrLocked) {
		return alreadyRunning(ctx, self.Dir(), err)
	}
	if err != nil {
		return err
	}
	logHowToStop(log)
	systemd.Ready()
	stopTrimming := life.Start(ctx, trimWhenIdle)
	defer stopTrimming()
	for {
		select {
		case <-reload:
			_ = node.Reload() // it logs why, and the old config stays in force
		case <-ctx.Done():
			systemd.Stopping()
			return node.Close()
		}
	}
}
