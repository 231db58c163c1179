package agent

import (
	"context"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks"
)

func (n *Node) startTasks(cfg *config.Config) (err error) {
	if n.tasks, err = tasks.Start(n.mesh, n.discovery, n.door, n.dir); err != nil {
		return err
	}
	n.onClose(func() error { n.tasks.Close(); return nil })
	n.tasks.Configure(cfg.Worker())
	return nil
}

func (s service) RunJob(ctx context.Context, req job.Request, tell func(job.Status) error) error {
	return s.node.tasks.Run(ctx, req, tell)
}

func (s service) ForecastJob(ctx context.Context, spec job.Spec) (job.Forecast, error) {
	return s.node.tasks.Forecast(ctx, spec)
}

func (s service) ListJobs(context.Context) (job.List, error) { return s.node.tasks.Jobs(), nil }

func (s service) CancelJob(_ context.Context, req api.CancelRequest) (job.Status, error) {
	return s.node.tasks.Cancel(req.ID)
}
