package testbedctl

import (
	"context"
	"errors"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/testbed"
)

// Server keeps a testbed up under a name.
type Server struct {
	Name     string
	Topology testbed.Topology
	Options  testbed.Options
}

// Run calls announce once the testbed is up, and returns when it is gone again: after
// the context's end or an [OpDown].
func (s Server) Run(ctx context.Context, announce func(Reply) error) error {
	home, err := HomeOf(s.Name)
	if err != nil {
		return err
	}
	listener, release, err := home.claim()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	g := &gate{running: ctx, end: end, up: make(chan struct{}), removed: make(chan struct{})}
	stopServing := life.Start(ctx, func(context.Context) { serve(listener, g.answer) })
	defer stopServing()
	defer listener.Close()

	s.Options.Dir = home.clusterDir()
	cluster, err := testbed.Up(ctx, s.Topology, s.Options)
	if err == nil {
		g.handler = &handler{s.Topology, s.Options, cluster}
		close(g.up)
		err = announceAndWait(ctx, g.handler, announce)
		g.removal = cluster.Close()
	}
	end()
	g.removal = errors.Join(g.removal, release())
	close(g.removed)
	return errors.Join(err, g.removal)
}

func announceAndWait(ctx context.Context, h *handler, announce func(Reply) error) error {
	reply := h.nodes()
	reply.Warnings = h.warnings(ctx)
	if err := announce(reply); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// gate holds requests until the testbed is up, and an [OpDown] until it is gone.
type gate struct {
	// running lasts until end is called.
	running context.Context
	end     context.CancelFunc
	// handler is set before up is closed, and removal before removed is.
	up, removed chan struct{}
	handler     *handler
	removal     error
}

func (g *gate) answer(ctx context.Context, req Request) (Reply, error) {
	if req.Op == OpDown {
		g.end()
		<-g.removed
		return Reply{}, g.removal
	}
	ctx, cancel := life.Within(ctx, g.running)
	defer cancel()
	select {
	case <-g.up:
		return g.handler.answer(ctx, req)
	case <-ctx.Done():
		return Reply{}, fault.New(fault.Unreachable, "the testbed did not come up").Fix("See what `edged testbed up` said.")
	}
}
