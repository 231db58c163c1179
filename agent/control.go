package agent

import (
	"context"

	"github.com/edged/edged/internal/api"
)

var _ api.Reloader = service{}

func (s service) Reload(ctx context.Context) (api.Status, error) {
	if err := s.node.Reload(); err != nil {
		return api.Status{}, err
	}
	return s.Status(ctx)
}

// client reaches the node as a command does, so that Close ends its calls like any other's.
func (n *Node) client() (*api.Client, error) {
	if n.closed.Load() {
		return nil, errClosed
	}
	return api.NewClient(n.dir)
}
