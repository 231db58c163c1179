package testbedctl

import (
	"context"
	"os"
	"slices"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/testbed"
)

// handler does what the commands ask of a testbed that is up.
type handler struct {
	topology testbed.Topology
	options  testbed.Options
	cluster  *testbed.Cluster
}

func (h *handler) answer(ctx context.Context, req Request) (reply Reply, err error) {
	c, nodes := h.cluster, req.Nodes
	switch {
	case req.Op == OpNodes && h.options.Backend == docker.ShaperBackend:
		err = fault.New(fault.Invalid, "this container has only the links").Fix("List the nodes with `docker compose ps`.")
	case req.Op == OpNodes:
		reply = h.nodes()
	case req.Op == OpLinks:
		reply.Links, err = c.Traffic()
	case req.Op == OpLink && len(nodes) == 2:
		err = h.reshape(nodes[0], nodes[1], req.Shape)
	case req.Op == OpRun && len(nodes) == 1:
		reply.Prefix, reply.Env, err = h.commandPrefix(ctx, nodes[0])
		reply.Stopped = c.PID(nodes[0]) == 0
	case req.Op == OpCut && len(nodes) > 0:
		err = c.Cut(nodes[0], nodes[1:]...)
	case req.Op == OpHeal && len(nodes) > 0:
		err = c.Heal(nodes[0], nodes[1:]...)
	case req.Op == OpKill:
		err = c.Kill(nodes...)
	case req.Op == OpStop:
		err = c.Stop(nodes...)
	case req.Op == OpStart:
		err = c.Start(ctx, nodes...)
	case req.Op == OpFreeze:
		err = c.Freeze(nodes...)
	case req.Op == OpThaw:
		err = c.Thaw(nodes...)
	case req.Op == OpMove && len(nodes) == 1:
		err = c.Move(nodes[0], req.Address)
	case req.Op == OpFill:
		err = c.Fill(nodes...)
	case req.Op == OpFree:
		err = c.Free(nodes...)
	default:
		err = fault.New(fault.Invalid, "the testbed does not understand %.80q", req.Op).Fix("Use the edged that brought it up.")
	}
	return reply, err
}

func (h *handler) nodes() (reply Reply) {
	for _, n := range h.topology.Nodes {
		reply.Nodes = append(reply.Nodes, NodeState{
			Name: n.Name, Address: h.cluster.Addr(n.Name).String(), Dir: h.cluster.Dir(n.Name), PID: h.cluster.PID(n.Name), Frozen: h.cluster.Frozen(n.Name),
		})
	}
	return reply
}

// reshape changes some parts of a link's shape, and keeps the rest.
func (h *handler) reshape(a, b string, changes map[string]string) error {
	links, err := h.cluster.Traffic()
	if err != nil {
		return err
	}
	var shape shaper.Shape
	i := slices.IndexFunc(links, func(l testbed.Traffic) bool { return l.From == a && l.To == b })
	if i >= 0 {
		shape = shaper.Shape(links[i].Shape)
	}
	for _, key := range shaper.ShapeKeys {
		if text, changed := changes[key]; changed {
			if err := shape.Set(key, text); err != nil {
				return err
			}
		}
	}
	// If there is no such link, SetLink says so first.
	if key, remedy := shape.OutOfRange(); key != "" && i >= 0 {
		return fault.New(fault.Invalid, "--%s %.80s is out of range", key, changes[key]).Fix("%s", remedy)
	}
	return h.cluster.SetLink(a, b, testbed.Shape(shape))
}

// commandPrefix returns what to put before a command line, and to add to the environment,
// for it to run on a host. The caller runs it, with its own terminal and folder.
func (h *handler) commandPrefix(ctx context.Context, node string) (prefix, env []string, err error) {
	cmd := h.cluster.Command(ctx, node, "program")
	if cmd.Err != nil {
		return nil, nil, cmd.Err
	}
	if h.options.Backend == testbed.Compose && h.cluster.PID(node) == 0 {
		return nil, nil, fault.New(fault.Unreachable, "the container of %s is not running", node).Fix("Start it with `edged testbed start %s`.", node)
	}
	own := os.Environ()
	return cmd.Args[:len(cmd.Args)-1], slices.DeleteFunc(cmd.Env, func(v string) bool { return slices.Contains(own, v) }), nil
}
