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
