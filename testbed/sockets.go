package testbed

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/rig"
	"github.com/edged/edged/privacy"
)

// sockets is the cluster as the shaper's container sees it: folders to fill and
// devices to join, on hosts that it cannot reach into.
type sockets struct {
	router  *shaper.Router
	unplug  context.CancelFunc
	serving sync.WaitGroup
}

var errOnlyLinks = fault.New(fault.Invalid, "this container has only the links").Fix("Use docker compose to reach, stop or start a node.")

func (c *Cluster) useSockets() error {
	dir := func(node int) string { return filepath.Join(rig.NodesDir, c.name(node)) }
	if err := c.topology.fillVolumes(dir); err != nil {
		return err
	}
	router, err := shaper.NewRouter(c.shapeHere())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &sockets{router: router, unplug: cancel}
	c.hosts = s
	// Only now, since a node takes its socket for the sign that its folder is ready.
	for node := range c.topology.Nodes {
		socket, err := rig.OpenSocket(dir(node))
		if err != nil {
			return err
		}
		s.serving.Go(func() { socket.Serve(ctx, func(device int) { router.Plug(node, device) }) })
	}
	return nil
}

// fillVolumes writes the configs, and keeps the identities of an earlier run.
func (t Topology) fillVolumes(dir func(node int) string) error {
	enrolled := state.Folder(dir(0)).IdentityFile().Exists()
	for i, n := range t.Nodes {
		if enrolled {
			id, err := state.Folder(dir(i)).IdentityFile().Load()
			if err != nil || !sameMember(id.Certificate.Member(), n.member()) {
				return fault.New(fault.Invalid, "the volumes hold a cluster in which %s is missing, or has another level or other tags", n.Name).
					Fix("Remove them with `docker compose down --volumes`.")
			}
		}
		if err := t.writeConfig(i, dir(i), nil); err != nil {
			return err
		}
	}
	if enrolled {
		return nil
	}
	return t.enrol(dir)
}

func sameMember(a, b privacy.Member) bool {
	set := func(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
	return a.Name == b.Name && a.Level == b.Level && slices.Equal(set(a.Tags), set(b.Tags))
}

func (*sockets) start(context.Context, int) error           { return errOnlyLinks }
func (*sockets) stop(int, bool) error                       { return errOnlyLinks }
func (*sockets) reload(int) error                           { return errOnlyLinks }
func (*sockets) running(int) (int, error)                   { return 0, errOnlyLinks }
func (*sockets) meets(context.Context, int, []string) error { return errOnlyLinks }
func (*sockets) command(int, []string) (line, env []string) { return nil, nil }

func (s *sockets) close() error {
	s.unplug()
	s.serving.Wait()
	s.router.Close()
	return nil
}
