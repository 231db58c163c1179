package discovery

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	viewProtocol   = "/edged/view/1"
	maxViewRequest = 256
)

type viewRequest struct {
	Held digest // of the view that the caller has from this node
}

type viewReply struct {
	// Starting says that the node may not know the cluster yet, and tells nothing else.
	Starting bool `msgpack:",omitempty"`
	Roster   digest
	Digest   digest
	Clock    int64       // Unix milliseconds
	Clone    *mesh.Clone `msgpack:"Twin,omitempty"`
	// View comes only if the caller's is out of date.
	View *view `msgpack:",omitempty"`
}

// view is what a user needs of a node's snapshot. It has no adverts: the coordinator reads
// those, and they may be large. It is only the node's claim: an address counts once the right
// key answers there.
type view struct {
	Nodes []nodeSummary
	Links linkRow
}

type nodeSummary struct {
	Name      string
	Addrs     []string `msgpack:",omitempty"`
	Alive     bool     `msgpack:",omitempty"`
	SQL       bool     `msgpack:",omitempty"`
	KeyHolder bool     `msgpack:",omitempty"`
	Tables    []Table  `msgpack:",omitempty"`
}

var errStarting = errors.New("it is still starting")

// viewServer gives a user this node's view, in one round trip.
type viewServer struct {
	mesh      *mesh.Mesh
	links     *linkTable
	announcer *announcer
	snapshot  func() Snapshot
	ready     atomic.Bool // the node has settled
}

func (v *viewServer) serve(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	var request viewRequest
	if wire.ReadMax(s, &request, maxViewRequest) != nil {
		return
	}
	if !v.ready.Load() {
		_ = wire.Write(s, viewReply{Starting: true})
		return
	}
	now, sum, err := v.current()
	if err != nil {
		return
	}
	reply := viewReply{Roster: rosterDigest(v.mesh), Digest: sum, Clock: time.Now().UnixMilli(), Clone: v.mesh.Clones.Own()}
	if sum != request.Held {
		reply.View = &now
	}
	_ = wire.Write(s, reply)
}

// current returns the view and its digest, which has the links' version so that jitter does not change it.
func (v *viewServer) current() (view, digest, error) {
	addrs := map[string][]string{v.links.self: v.mesh.Addrs()}
	for _, p := range v.mesh.Peers() {
		addrs[p.Certificate.Name()] = p.Addrs
	}
	var nodes []nodeSummary
	for _, n := range v.snapshot().Nodes {
		name := n.Member.Name
		nodes = append(nodes, nodeSummary{Name: name, Addrs: addrs[name], Alive: n.Alive, SQL: n.Offer.SQL, KeyHolder: n.KeyHolder, Tables: n.Offer.Tables})
	}
	v.announcer.recordRoutes()
	row, version := v.links.row(v.links.self)
	data, err := wire.Marshal(struct {
		Nodes []nodeSummary
		Links uint64
	}{nodes, version})
	return view{Nodes: nodes, Links: row}, digestOf(data), err
}

// fetchView returns a node's reply, and the time that it took.
func fetchView(ctx context.Context, m *mesh.Mesh, name string, held digest) (reply viewReply, rtt time.Duration, err error) {
	s, err := m.Open(ctx, name, viewProtocol)
	if err != nil {
		return reply, 0, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	start := time.Now()
	_ = s.SetDeadline(start.Add(frameTimeout))
	if err := wire.Write(s, viewRequest{held}); err != nil {
		return reply, 0, err
	}
	if err := wire.Read(s, &reply); err != nil {
		return reply, 0, err
	}
	if reply.Starting {
		return reply, 0, errStarting
	}
	if reply.View != nil {
		reply.View.Nodes = reply.View.Nodes[:min(len(reply.View.Nodes), pki.MaxMembers)]
	}
	return reply, time.Since(start), nil
}
