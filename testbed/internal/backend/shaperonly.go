package backend

import (
	"context"
	"errors"
	"os/exec"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/shaper"
)

// shaperOnly is the cluster as the shaper's container sees it: devices to join, on
// hosts that it cannot reach into.
type shaperOnly struct {
	localNetwork
	router *shaper.Router
	span   *life.Span
}

var errOnlyLinks = fault.New(fault.Invalid, "this container has only the links").Fix("Use docker compose to reach, stop or start a node.")

// ShaperOnly returns the back end within Compose's shaper. It borrows each node's device through
// a socket in the node's folder, which the node takes for the sign that its folder is ready.
func ShaperOnly(nodes []Node, links *shaper.Links, dir func(node int) string) (Hosts, error) {
	router, err := shaper.NewRouter(links)
	if err != nil {
		return nil, err
	}
	s := &shaperOnly{localNetwork: localNetwork{nodes, links}, router: router, span: life.New()}
	for node := range nodes {
		borrower, err := netns.NewBorrower(dir(node))
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.span.Go(func() { borrower.Serve(s.span, func(device int) { router.Plug(node, device) }) })
	}
	return s, nil
}

func (*shaperOnly) Start(context.Context, int) error         { return errOnlyLinks }
func (*shaperOnly) Stop(int, bool) error                     { return errOnlyLinks }
func (*shaperOnly) Reload(int) error                         { return errOnlyLinks }
func (*shaperOnly) PID(int) (int, error)                     { return 0, errOnlyLinks }
func (*shaperOnly) Met(context.Context, int, []string) error { return errOnlyLinks }

func (*shaperOnly) Command(_ context.Context, _ int, argv []string) *exec.Cmd {
	return &exec.Cmd{Path: argv[0], Err: errOnlyLinks}
}

func (s *shaperOnly) Close() error {
	s.span.End(nil)
	s.router.Close()
	return nil
}
