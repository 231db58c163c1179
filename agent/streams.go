package agent

import (
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/ingest"
)

var _ api.Feeds = service{}

func (s service) Stream(name string) (*ingest.Stream, error) { return s.node.streams.Find(name) }
