package agent

import (
	"context"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/tasks"
)

// service is the node as an [api.Service], for the listeners and the program alike.
// It is a type apart, so that its methods are no part of what this package promises.
type service struct {
	api.Data
	*api.TokenStore
	*membership
	jobs

	mesh      *mesh.Mesh
	data      *dataPlane
	listeners *listeners
	settings  *settings
	reload    func() error
}

var _ interface {
	api.Node
	api.Reloader
	api.Forgetter
} = (*service)(nil)

func (s *service) Status(context.Context) (api.Status, error) {
	self, loaded, snap := s.mesh.Self(), s.settings.load(), s.Snapshot()
	cfg := loaded.config
	status := api.Status{
		Name: self.Name, Level: self.Level, Tags: self.Tags, Version: version.String(), Listen: meshAddress(s.mesh, cfg),
		HTTPListen: addressOf(s.listeners.http), PGListen: addressOf(s.listeners.pg),
		TLS: cfg.Listeners.Cert != "", TLSExpires: s.listeners.keyPair.Expires(),
		ConfigDigest: cfg.Digest, ConfigProblem: loaded.problem, NeedsRestart: loaded.needsRestart,
		Warnings: slices.Concat(api.PeerWarnings(snap), s.data.warnings(cfg), s.Warnings()),
	}
	status.Alive, status.Down = api.CountNodes(snap)
	s.data.addStatus(&status)
	return status, nil
}

func (s *service) Peers(context.Context) ([]api.Peer, error) { return api.PeersOf(s.Snapshot()), nil }

func (s *service) Snapshot() discovery.Snapshot { return s.data.discovery.Snapshot() }
func (s *service) Ousted() error                { return s.mesh.Ousted() }
func (s *service) Clearance() context.Context   { return s.mesh.Clearance() }

func (s *service) Stream(name string) (*ingest.Stream, error) { return s.data.findStream(name) }

// CreateToken refuses a stream that the node lacks, as its name is likely mistyped.
func (s *service) CreateToken(ctx context.Context, req api.TokenRequest) (api.NewToken, error) {
	for _, name := range req.Publish {
		if stream, err := s.Stream(name); stream == nil {
			return api.NewToken{}, err
		}
	}
	return s.TokenStore.CreateToken(ctx, req)
}

func (s *service) Reload(ctx context.Context) (api.Status, error) {
	if err := s.reload(); err != nil {
		return api.Status{}, err
	}
	return s.Status(ctx)
}

func (s *service) Forget(_ context.Context, req api.ForgetRequest) (struct{}, error) {
	return struct{}{}, s.data.forget(req.Table, req.Node)
}

// jobs is the node's initiator as an [api.Jobs].
type jobs struct{ tasks *tasks.Service }

func (j jobs) RunJob(ctx context.Context, req job.Request, tell func(job.Status) error) error {
	return j.tasks.Run(ctx, req, tell)
}

func (j jobs) ForecastJob(ctx context.Context, spec job.Spec) (job.Forecast, error) {
	return j.tasks.Forecast(ctx, spec)
}

func (j jobs) ListJobs(context.Context) (job.List, error) { return j.tasks.Jobs(), nil }

func (j jobs) CancelJob(_ context.Context, req api.CancelRequest) (job.Status, error) {
	return j.tasks.Cancel(req.ID)
}
