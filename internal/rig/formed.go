// Package rig holds what the testbed shares with the command that drives it, and
// with the containers that it starts.
package rig

import (
	"context"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/state"
)

// Met returns nil once the node in dir is ready and holds each peer's advert, and
// so knows of its tables. With alive, it must be connected to each as well.
func Met(ctx context.Context, dir string, peers []string, alive bool) error {
	client, err := api.NewClient(dir)
	if err != nil {
		return err
	}
	seen, err := client.Peers(ctx)
	if err != nil {
		return err
	}
	advertisers, err := state.Folder(dir).Advertisers()
	if err != nil {
		return err
	}
	for _, name := range peers {
		connected := slices.ContainsFunc(seen, func(p api.Peer) bool { return p.Name == name && p.Alive })
		if alive && !connected || !slices.Contains(advertisers, name) {
			return fmt.Errorf("it has not met %s", name)
		}
	}
	return nil
}
