package agent

import (
	"context"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/source/ingest"
)

var _ api.Feeds = service{}

func (s service) Stream(name string) (*ingest.Stream, error) { return s.node.streams.Find(name) }

// CreateToken refuses a stream that the node lacks, as its name is likely mistyped.
func (s service) CreateToken(ctx context.Context, req api.TokenRequest) (api.NewToken, error) {
	for _, name := range req.Publish {
		if stream, err := s.Stream(name); stream == nil {
			return api.NewToken{}, err
		}
	}
	return s.Keyring.CreateToken(ctx, req)
}
