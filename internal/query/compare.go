package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Nothing keeps replicas in step, and a query reads one. So beside it, the coordinator asks
// every copy for a checksum of the columns that it reads. An advert could not carry
// those: it would change with every row, for all to see.

// On checksumProtocol a coordinator sends one request. The copy sends an empty parcel every briskBeat, and then its checksum.
const checksumProtocol = "/edged/checksum/1"

type checksumRequest struct {
	Ticket    exchange.Ticket
	Requester []byte `msgpack:",omitempty"`
	Table     string
	// Columns have the table's types, to which each copy casts its own.
	Columns []catalog.Column
}

// checksum does not depend on the order of the rows. Two sums can be compared only if their Hash is the same.
type checksum struct {
	Rows, Sum string
	Hash      uint64
}

func (c checksum) differs(o checksum) bool {
	return c.Rows != o.Rows || c.Hash == o.Hash && c.Sum != o.Sum
}

// comparison is that of the copies of one shard.
type comparison struct {
	request checksumRequest
	part    *catalog.Part
	// nodes are those to ask, and read those whose copies the plan reads.
	nodes, read []string
	sums        []*checksum
}

// comparisons lists one for each shard of which a plan reads the rows, and could have read another copy's.
func (p *plan) comparisons() (all []*comparison) {
	for _, a := range p.reads {
		if a.rule != nil || len(p.copies[a.Read]) < 2 {
			continue
		}
		i := slices.IndexFunc(all, func(c *comparison) bool { return c.part == a.Part })
		if i < 0 {
			i, all = len(all), append(all, &comparison{part: a.Part, nodes: p.copies[a.Read], read: p.readAt(a)})
			all[i].request = checksumRequest{Ticket: p.pass.Ticket(), Table: a.Table.Name}
		}
		c := all[i]
		c.nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(node string) bool { return !slices.Contains(p.copies[a.Read], node) })
		for _, name := range a.Sources() {
			if catalog.Find(c.request.Columns, name) < 0 {
				c.request.Columns = append(c.request.Columns, catalog.Column{Name: name, Type: a.Table.Columns[catalog.Find(a.Table.Columns, name)].Type})
			}
		}
	}
	return all
}

// compare starts to compare the replicas that a plan reads. The function returned waits for the warnings.
func (s *Service) compare(ctx context.Context, p *plan) (wait func() []string) {
	all := p.comparisons()
	var asking sync.WaitGroup
	for _, c := range all {
		c.request.Requester, c.sums = s.certificateOf(p.guest), make([]*checksum, len(c.nodes))
		for i, node := range c.nodes {
			asking.Go(func() {
				// A copy that does not answer is as good as down, and the answer does not rest on it.
				if sum, err := s.fetchChecksum(ctx, p, node, c); err == nil {
					c.sums[i] = &sum
				}
			})
		}
	}
	return func() (warnings []string) {
		asking.Wait()
		for _, c := range all {
			warnings = append(warnings, c.warning()...)
		}
		return warnings
	}
}

// executeAndCompare runs a plan, and gives it the warnings of the run.
func (s *Service) executeAndCompare(ctx context.Context, p *plan) (*outcome, error) {
	comparing, cancel := context.WithCancel(ctx)
	defer cancel()
	compared := s.compare(comparing, p)
	out, err := s.execute(ctx, p)
	if err != nil {
		cancel()
		compared()
		return nil, err
	}
	p.conclude(out, compared())
	return out, nil
}

func (c *comparison) warning() []string {
	for i, a := range c.sums {
		for j, b := range c.sums[:i] {
			if a != nil && b != nil && a.differs(*b) {
				return []string{fmt.Sprintf("the copies of replica %s of table %s differ between nodes %s and %s, and the one on %s was read",
					c.part.Name, c.request.Table, c.nodes[j], c.nodes[i], strings.Join(c.read, " and "))}
			}
		}
	}
	return nil
}

func (s *Service) fetchChecksum(ctx context.Context, p *plan, node string, c *comparison) (checksum, error) {
	if node == s.name() {
		sum, _, err := s.checksum(ctx, p.pass, s.mesh.Self(), c.request)
		return sum, err
	}
	patience := silence
	if !slices.Contains(c.read, node) {
		patience = briskSilence
	}
	patience += 4 * p.snap.Link(s.name(), node).RTT
	opening, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stream, err := s.mesh.Open(opening, node, checksumProtocol)
	if err != nil {
		return checksum{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	_ = stream.SetWriteDeadline(time.Now().Add(patience)) // a dead stream fails the write itself
	for err = wire.Write(stream, c.request); err == nil; {
		var parcel exchange.Parcel[*checksum]
		parcel, err = exchange.ReceiveWithin[*checksum](stream, patience)
		if err == nil && parcel.Message != nil {
			return *parcel.Message, nil
		}
	}
	return checksum{}, err
}

func (s *Service) serveChecksum(stream *mesh.Stream) {
	ctx, done, err := s.begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var request checksumRequest
	_ = stream.SetReadDeadline(time.Now().Add(exchange.Stall)) // a dead stream fails the read itself
	if wire.Read(stream, &request) != nil {
		return
	}
	pass, err := s.verify(request.Ticket, request.Requester, stream.Peer())
	if err != nil || s.engine.Sound(ctx, request.Columns) != nil {
		return
	}
	stopBeats := every(ctx, briskBeat, func() {
		if exchange.Send(s.door, exchange.Pass{}, stream, exchange.Parcel[*checksum]{}, nil) != nil {
			cancel()
		}
	})
	sum, provenance, err := s.checksum(ctx, pass, stream.Peer(), request)
	stopBeats()
	if err == nil {
		_ = exchange.Send(s.door, pass, stream, exchange.Parcel[*checksum]{Provenance: provenance, What: "checksum", Message: &sum}, nil) // the coordinator does without
	}
}

// checksum returns that of this node's copy, which is kept for as long as the rows are the same.
func (s *Service) checksum(ctx context.Context, pass exchange.Pass, to privacy.Member, request checksumRequest) (sum checksum, provenance exchange.Provenance, err error) {
	shard, _ := s.local.Shard(request.Table)
	scan, err := s.local.Scan(ctx, request.Table, shard.Schema())
	if err != nil {
		return sum, provenance, err
	}
	defer scan.Close()
	var names []string
	values := []string{"0"}
	for _, c := range request.Columns {
		value := "NULL"
		if catalog.Find(scan.Columns, c.Name) >= 0 {
			names, value = append(names, c.Name), sqltree.Ident(c.Name)
		}
		values = append(values, fmt.Sprintf("TRY_CAST(%s AS %s)", value, c.Type))
	}
	provenance = exchange.Provenance{Label: s.policyOf(scan.Shard).Of(names...), Tables: []string{scan.Table}}
	if err := s.door.Permit(pass, to, provenance); err != nil {
		return sum, provenance, err
	}
	sql := fmt.Sprintf("SELECT count(*), coalesce(sum(hash(%s)), 0) FROM shard", strings.Join(values, ", "))
	key := fmt.Sprint(scan.Token(), sql)
	if sum, ok := s.checksums.Get(key); ok {
		return sum, provenance, nil
	}
	rows, err := scan.Input("shard", names)
	if err != nil {
		return sum, provenance, err
	}
	piece, err := s.engine.Make(ctx, engine.Fragment{SQL: sql, Inputs: []engine.Input{rows}, Clock: s.engine.Now(), Encoding: engine.Text})
	if err != nil {
		return sum, provenance, err
	}
	defer piece.Data.Close()
	err = piece.ReadText(func(row []*string) error {
		sum = checksum{*row[0], *row[1], s.engine.Hash}
		return scan.Held()
	})
	if err == nil {
		s.checksums.Add(key, sum)
	}
	return sum, provenance, err
}
