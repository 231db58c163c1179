package coordinator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/sql/catalog"
)

// replicaChecker compares the copies of the replicas that a query reads, beside its run. See [protocol.Checksum].
type replicaChecker struct {
	node string
	mesh *mesh.Mesh
	site *site.Site
}

// comparison is that of the copies of one shard.
type comparison struct {
	request protocol.ChecksumRequest
	part    *catalog.Part
	// nodes are those to ask, and read those whose copies the plan reads.
	nodes, read []string
	// sums has one for each of nodes, or nil if it did not answer.
	sums []*protocol.Sum
}

// comparisons lists one for each shard of which a plan reads the rows, and could have read another copy's.
func comparisons(p *plan) (all []*comparison) {
	for _, path := range p.placement.paths {
		copies := p.placement.copies(path)
		if path.Rule != nil || len(copies) < 2 {
			continue
		}
		i := slices.IndexFunc(all, func(c *comparison) bool { return c.part == path.Part })
		if i < 0 {
			i = len(all)
			all = append(all, &comparison{request: protocol.ChecksumRequest{Table: path.Table.Name}, part: path.Part, nodes: copies, read: p.readAt(path)})
		}
		all[i].add(path, copies)
	}
	return all
}

// add takes in another read of the shard, which only some copies may be able to serve.
func (c *comparison) add(path access.Path, copies []string) {
	c.nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(node string) bool { return !slices.Contains(copies, node) })
	for _, name := range path.Sources() {
		if catalog.Find(c.request.Columns, name) < 0 {
			column := path.Table.Column(catalog.Find(path.Table.AllColumns(), name))
			c.request.Columns = append(c.request.Columns, catalog.Column{Name: name, Type: column.Type})
		}
	}
}

// warning names the first two copies that differ, or is empty.
func (c *comparison) warning() string {
	for i, a := range c.sums {
		for j, b := range c.sums[:i] {
			if a != nil && b != nil && a.Differs(*b) {
				return fmt.Sprintf("the copies of replica %s of table %s differ between nodes %s and %s, and the one on %s was read",
					c.part.Name, c.request.Table, c.nodes[j], c.nodes[i], strings.Join(c.read, " and "))
			}
		}
	}
	return ""
}

// start asks for the checksums of a query's latest plan. The function returned waits for the warnings.
func (r *replicaChecker) start(ctx context.Context, q *queryState) (wait func() []string) {
	all := comparisons(q.plan)
	var asking sync.WaitGroup
	for _, c := range all {
		c.request.Ticket, c.request.Requester = q.pass.Ticket(), q.requesterCertificate(r.mesh)
		c.sums = make([]*protocol.Sum, len(c.nodes))
		for i, node := range c.nodes {
			asking.Go(func() {
				// A copy that does not answer is as good as down, and the answer does not rest on it.
				if sum, err := r.fetch(ctx, q.pass, node, q.plan.snap.Link(r.node, node).RTT, c); err == nil {
					c.sums[i] = &sum
				}
			})
		}
	}
	return func() (warnings []string) {
		asking.Wait()
		for _, c := range all {
			if warning := c.warning(); warning != "" {
				warnings = append(warnings, warning)
			}
		}
		return warnings
	}
}

func (r *replicaChecker) fetch(ctx context.Context, pass exchange.Pass, node string, rtt time.Duration, c *comparison) (protocol.Sum, error) {
	if node == r.node {
		return r.site.Checksum(ctx, pass, c.request)
	}
	// The answer waits for the checksums, so a spare copy gets little time.
	timeout := protocol.FastHeartbeat.TimeoutOver(rtt)
	if slices.Contains(c.read, node) {
		timeout = protocol.Heartbeat.TimeoutOver(rtt)
	}
	opening, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stream, err := r.mesh.Open(opening, node, protocol.Checksum)
	if err != nil {
		return protocol.Sum{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	_ = stream.SetWriteDeadline(time.Now().Add(timeout)) // a dead stream fails the write itself
	if err := wire.Write(stream, c.request); err != nil {
		return protocol.Sum{}, err
	}
	for {
		parcel, err := exchange.ReceiveWithin[*protocol.Sum](stream, timeout)
		if err != nil {
			return protocol.Sum{}, err
		}
		if parcel.Message != nil {
			return *parcel.Message, nil
		}
	}
}
