package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/rig"
	"github.com/edged/edged/testbed"
)

// testbedServer keeps a testbed up, and does what the other commands ask of it.
type testbedServer struct {
	name     string
	topology testbed.Topology
	options  testbed.Options
	cluster  *testbed.Cluster
}

// run returns once the testbed has been up and is gone again.
func (s *testbedServer) run(ctx context.Context, announce func(rig.Reply) error) (err error) {
	home, err := rig.HomeOf(s.name)
	if err != nil {
		return err
	}
	ctx, stop := untilHangup(ctx)
	defer stop()
	ctx, end := context.WithCancel(ctx)
	defer end()
	listener, release, err := home.Claim()
	if err != nil {
		return err
	}

	var removal error
	up, removed, served := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(served)
		rig.Serve(listener, func(call context.Context, req rig.Request) (rig.Reply, error) {
			if req.Op == rig.OpDown {
				end()
				<-removed
				return rig.Reply{}, removal
			}
			call, cancel := context.WithCancel(call)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			select {
			case <-up:
				return s.answer(call, req)
			case <-call.Done():
				return rig.Reply{}, fault.New(fault.Unreachable, "the testbed did not come up").Fix("See what `edged testbed up` said.")
			}
		})
	}()

	s.options.Dir = home.ClusterDir()
	if s.cluster, err = testbed.Up(ctx, s.topology, s.options); err == nil {
		close(up)
		reply := s.nodes()
		reply.Warnings = s.warnings(ctx)
		if err = announce(reply); err == nil {
			<-ctx.Done()
		}
		removal = s.cluster.Close()
	}
	end()
	removal = errors.Join(removal, release())
	close(removed)
	listener.Close()
	<-served
	return errors.Join(err, removal)
}

func (s *testbedServer) answer(ctx context.Context, req rig.Request) (reply rig.Reply, err error) {
	c, nodes := s.cluster, req.Nodes
	switch {
	case req.Op == rig.OpNodes && s.options.Backend == rig.Sockets:
		err = fault.New(fault.Invalid, "this container has only the links").Fix("List the nodes with `docker compose ps`.")
	case req.Op == rig.OpNodes:
		reply = s.nodes()
	case req.Op == rig.OpLinks:
		reply.Links, err = s.links()
	case req.Op == rig.OpLink && len(nodes) == 2:
		err = s.reshape(nodes[0], nodes[1], req.Shape)
	case req.Op == rig.OpRun && len(nodes) == 1:
		reply.Prefix, reply.Env, err = s.entry(ctx, nodes[0])
		reply.Stopped = c.PID(nodes[0]) == 0
	case req.Op == rig.OpCut && len(nodes) > 0:
		err = c.Cut(nodes[0], nodes[1:]...)
	case req.Op == rig.OpHeal && len(nodes) > 0:
		err = c.Heal(nodes[0], nodes[1:]...)
	case req.Op == rig.OpKill:
		err = c.Kill(nodes...)
	case req.Op == rig.OpStop:
		err = c.Stop(nodes...)
	case req.Op == rig.OpStart:
		err = c.Start(ctx, nodes...)
	case req.Op == rig.OpFreeze:
		err = c.Freeze(nodes...)
	case req.Op == rig.OpThaw:
		err = c.Thaw(nodes...)
	case req.Op == rig.OpMove && len(nodes) == 1:
		err = c.Move(nodes[0], req.Address)
	case req.Op == rig.OpFill:
		err = c.Fill(nodes...)
	case req.Op == rig.OpFree:
		err = c.Free(nodes...)
	default:
		err = fault.New(fault.Invalid, "the testbed does not understand %.80q", req.Op).Fix("Use the edged that brought it up.")
	}
	return reply, err
}

func (s *testbedServer) nodes() (reply rig.Reply) {
	for _, n := range s.topology.Nodes {
		reply.Nodes = append(reply.Nodes, rig.NodeState{
			Name: n.Name, Address: s.cluster.Addr(n.Name).String(), Dir: s.cluster.Dir(n.Name), PID: s.cluster.PID(n.Name), Frozen: s.cluster.Frozen(n.Name),
		})
	}
	return reply
}

// warnings says where a testbed that is up falls short of its topology.
func (s *testbedServer) warnings(ctx context.Context) (warnings []string) {
	if s.options.Backend == testbed.InProcess && slices.ContainsFunc(s.topology.Nodes, func(n testbed.Node) bool { return n.CPUs > 0 || n.Memory > 0 }) {
		warnings = append(warnings, "the process back end does not enforce caps on CPU and memory")
	}
	if s.options.Backend != testbed.Namespaces && slices.ContainsFunc(s.topology.Nodes, func(n testbed.Node) bool { return n.Disk > 0 }) {
		warnings = append(warnings, "only the namespaces back end gives a node a disk of its own")
	}
	if s.options.NoDaemons {
		return warnings
	}
	for _, n := range s.topology.Nodes {
		problems, err := s.tableProblems(ctx, n.Name)
		if err != nil && ctx.Err() == nil {
			problems = []string{"the tables could not be checked: " + fault.From(err).Cause}
		}
		for _, problem := range problems {
			warnings = append(warnings, "on node "+n.Name+", "+problem)
		}
	}
	return warnings
}

func (s *testbedServer) tableProblems(ctx context.Context, node string) ([]string, error) {
	dir := s.cluster.Dir(node)
	if dir == "" { // in a volume, so its socket is out of reach
		var said strings.Builder
		status := s.cluster.Command(ctx, node, "edged", "status")
		status.Stderr = &said
		err := status.Run()
		return warningsIn(said.String()), err
	}
	client, err := api.NewClient(dir)
	if err != nil {
		return nil, err
	}
	status, err := client.Status(ctx)
	return status.TableProblems, err
}

// warningsIn undoes [warn].
func warningsIn(text string) []string {
	return strings.Split("\n"+strings.TrimSuffix(text, "\n"), "\nwarning: ")[1:]
}

func (s *testbedServer) links() ([]rig.LinkState, error) {
	traffic, err := s.cluster.Traffic()
	links := make([]rig.LinkState, len(traffic))
	for i, t := range traffic {
		links[i] = rig.LinkState{From: t.From, To: t.To, State: shaper.State{
			Shape: shaper.Shape(t.Shape), Cut: t.Cut, Bytes: t.Bytes, Packets: t.Packets, Dropped: t.Dropped,
		}}
	}
	return links, err
}

// reshape changes some parts of a link's shape, and keeps the rest.
func (s *testbedServer) reshape(a, b string, changes map[string]string) error {
	links, err := s.links()
	if err != nil {
		return err
	}
	var shape shaper.Shape
	for _, l := range links {
		if l.From == a && l.To == b {
			shape = l.Shape
		}
	}
	for _, key := range rig.ShapeKeys {
		if text, changed := changes[key]; changed {
			if err := rig.SetShape(&shape, key, text); err != nil {
				return err
			}
		}
	}
	err = s.cluster.SetLink(a, b, testbed.Shape(shape))
	if e, ok := errors.AsType[*fault.Error](err); ok {
		for key, text := range changes {
			if e.Cause == key+" is out of range" {
				return fault.New(e.Kind, "--%s %.80s is out of range", key, text).Fix("%s", e.Remedy)
			}
		}
	}
	return err
}

// entry returns what to put before a command line, and to add to the environment,
// for it to run on a host. The caller runs it, with its own terminal and folder.
func (s *testbedServer) entry(ctx context.Context, node string) (prefix, env []string, err error) {
	cmd := s.cluster.Command(ctx, node, "program")
	if cmd.Err != nil {
		return nil, nil, cmd.Err
	}
	if s.options.Backend == testbed.Compose && s.cluster.PID(node) == 0 {
		return nil, nil, fault.New(fault.Unreachable, "the container of %s is not running", node).Fix("Start it with `edged testbed start %s`.", node)
	}
	own := os.Environ()
	return cmd.Args[:len(cmd.Args)-1], slices.DeleteFunc(cmd.Env, func(v string) bool { return slices.Contains(own, v) }), nil
}
