// Package probe asks a running node whether it has met its peers, for the testbed's
// start and its containers' health checks.
package probe

import (
	"context"
	"slices"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
)

// Met returns nil once the node in dir is ready, is connected to each of the
// peers, and knows their tables.
func Met(ctx context.Context, dir string, peers []string) error {
	return checkPeers(ctx, dir, func(p api.Peer, known bool) bool {
		return p.Alive && known || !slices.Contains(peers, p.Name)
	})
}

// Formed returns nil once the node in dir is ready and knows every node's tables.
// It stays so when another node goes down.
func Formed(ctx context.Context, dir string) error {
	return checkPeers(ctx, dir, func(_ api.Peer, known bool) bool { return known })
}

func checkPeers(ctx context.Context, dir string, ok func(p api.Peer, known bool) bool) error {
	client, err := api.NewClient(dir)
	if err != nil {
		return err
	}
	peers, err := client.Peers(ctx)
	if err != nil {
		return err
	}
	advertisers, err := state.Folder(dir).Adverts().Names()
	if err != nil {
		return err
	}
	for _, p := range peers {
		if !ok(p, slices.Contains(advertisers, p.Name)) {
			return fault.New(fault.Unreachable, "it has not met %s", p.Name)
		}
	}
	return nil
}
