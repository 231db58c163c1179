package discovery

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

// A briefing tells a user in one round trip what it needs of a node's view. It has
// no adverts: the coordinator reads those, and they may be large.
const (
	briefProtocol = "/edged/brief/1"
	maxBriefAsk   = 256
)

type briefRequest struct {
	Held digest // of the view that the caller has from this node
}

type briefReply struct {
	// Starting says that the node may not know the cluster yet, and tells nothing else.
	Starting bool `msgpack:",omitempty"`
	Roster   digest
	Digest   digest
	Clock    int64       // Unix milliseconds
	Twin     *mesh.Clone `msgpack:",omitempty"`
	// View comes only if the caller's is out of date.
	View *view `msgpack:",omitempty"`
}

// view is the nodes as one of them sees them. That is only its word: an address
// counts once the right key answers there.
type view struct {
	Nodes []sighting
	Links linkRow
}

type sighting struct {
	Name      string
	Addrs     []string `msgpack:",omitempty"`
	Alive     bool     `msgpack:",omitempty"`
	SQL       bool     `msgpack:",omitempty"`
	KeyHolder bool     `msgpack:",omitempty"`
	Tables    []Table  `msgpack:",omitempty"`
}

var errStarting = errors.New("it is still starting")

func (d *Discovery) serveBrief(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	var request briefRequest
	if wire.ReadMax(s, &request, maxBriefAsk) != nil {
		return
	}
	if !d.ready.Load() {
		_ = wire.Write(s, briefReply{Starting: true})
		return
	}
	addrs := map[string][]string{d.self: d.mesh.Addrs()}
	for _, p := range d.mesh.Peers() {
		addrs[p.Certificate.Name()] = p.Addrs
	}
	var now view
	for _, n := range d.Snapshot().Nodes {
		now.Nodes = append(now.Nodes, sighting{n.Member.Name, addrs[n.Member.Name], n.Alive, n.Offer.SQL, n.KeyHolder, n.Offer.Tables})
	}
	d.noteWays()
	var linksVersion uint64
	now.Links, linksVersion = d.links.row(d.self)
	gist, err := wire.Marshal(struct {
		Nodes []sighting
		Links uint64
	}{now.Nodes, linksVersion})
	if err != nil {
		return
	}
	reply := briefReply{Roster: rosterDigest(d.mesh), Digest: digestOf(gist), Clock: time.Now().UnixMilli(), Twin: d.mesh.Clones.Own()}
	if reply.Digest != request.Held {
		reply.View = &now
	}
	_ = wire.Write(s, reply)
}

// fetchBriefing returns a node's reply, and the time that it took.
func fetchBriefing(ctx context.Context, m *mesh.Mesh, name string, held digest) (reply briefReply, rtt time.Duration, err error) {
	s, err := m.Open(ctx, name, briefProtocol)
	if err != nil {
		return reply, 0, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	start := time.Now()
	_ = s.SetDeadline(start.Add(frameTimeout))
	if err = wire.Write(s, briefRequest{held}); err == nil {
		err = wire.Read(s, &reply)
	}
	if err == nil && reply.Starting {
		err = errStarting
	}
	if reply.View != nil {
		reply.View.Nodes = reply.View.Nodes[:min(len(reply.View.Nodes), pki.MaxMembers)]
	}
	return reply, time.Since(start), err
}
