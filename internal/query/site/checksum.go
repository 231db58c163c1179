package site

import (
	"context"
	"fmt"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// cachedChecksums is how many a site remembers.
const cachedChecksums = 128

// Checksum returns that of this node's copy of a shard, for a coordinator at this node.
func (s *Site) Checksum(ctx context.Context, pass exchange.Pass, request protocol.ChecksumRequest) (protocol.Sum, error) {
	sum, _, err := s.checksums.sum(ctx, pass, s.mesh.Self(), request)
	return sum, err
}

// serveChecksum ends the stream on any failure, and the coordinator does without.
func (s *Site) serveChecksum(stream *mesh.Stream) {
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var request protocol.ChecksumRequest
	_ = stream.SetReadDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the read itself
	if wire.Read(stream, &request) != nil {
		return
	}
	pass, err := s.verify(request.Ticket, request.Requester, stream.Peer())
	if err != nil || s.engine.ValidateTypes(ctx, request.Columns) != nil {
		return
	}
	stopBeats := protocol.FastHeartbeat.Send(ctx, func() {
		if exchange.Send(s.door, exchange.Pass{}, stream, exchange.Parcel[*protocol.Sum]{}, nil) != nil {
			cancel()
		}
	})
	sum, provenance, err := s.checksums.sum(ctx, pass, stream.Peer(), request)
	stopBeats()
	if err == nil {
		_ = exchange.Send(s.door, pass, stream, exchange.Parcel[*protocol.Sum]{Provenance: provenance, What: "checksum", Message: &sum}, nil)
	}
}

// checksummer sums this node's shards, and keeps each sum for as long as the rows are the same.
type checksummer struct {
	engine *engine.Engine
	door   *exchange.Door
	reader *shardReader
	cache  *lru.Cache[string, protocol.Sum]
}

func newChecksummer(e *engine.Engine, door *exchange.Door, reader *shardReader) *checksummer {
	cache, _ := lru.New[string, protocol.Sum](cachedChecksums) // only a size below 1 is an error
	return &checksummer{engine: e, door: door, reader: reader, cache: cache}
}

// sum answers a request, if the member that the answer goes to may read its columns.
func (c *checksummer) sum(ctx context.Context, pass exchange.Pass, to privacy.Member, request protocol.ChecksumRequest) (protocol.Sum, exchange.Provenance, error) {
	shard, _ := c.reader.local.Shard(request.Table)
	scan, err := c.reader.local.Scan(ctx, request.Table, shard.Schema(), shards.Times{})
	if err != nil {
		return protocol.Sum{}, exchange.Provenance{}, err
	}
	defer scan.Close()
	sql, columns := checksumSQL(request.Columns, scan.Columns)
	provenance := exchange.Provenance{Label: c.reader.policyOf(scan.Shard).Of(columns...), Tables: []string{scan.Table}}
	if err := c.door.Permit(pass, to, provenance); err != nil {
		return protocol.Sum{}, provenance, err
	}
	key := fmt.Sprint(scan.Token(), sql)
	if sum, ok := c.cache.Get(key); ok {
		return sum, provenance, nil
	}
	sum, err := c.compute(ctx, scan, sql, columns)
	if err == nil {
		c.cache.Add(key, sum)
	}
	return sum, provenance, err
}

// checksumSQL returns the statement that sums the wanted columns, and those of them that the shard has. The rest are NULL.
func checksumSQL(wanted, present []catalog.Column) (sql string, columns []string) {
	values := []string{"0"}
	for _, c := range wanted {
		value := "NULL"
		if catalog.Find(present, c.Name) >= 0 {
			columns = append(columns, c.Name)
			value = sqltree.Ident(c.Name)
		}
		values = append(values, fmt.Sprintf("TRY_CAST(%s AS %s)", value, c.Type))
	}
	return fmt.Sprintf("SELECT count(*), coalesce(sum(hash(%s)), 0) FROM shard", strings.Join(values, ", ")), columns
}

func (c *checksummer) compute(ctx context.Context, scan *engine.Scan, sql string, columns []string) (sum protocol.Sum, err error) {
	rows, err := scan.Input("shard", columns)
	if err != nil {
		return sum, err
	}
	piece, err := c.engine.Make(ctx, engine.Fragment{SQL: sql, Inputs: []engine.Input{rows}, Clock: c.engine.Now(), Encoding: engine.Text})
	if err != nil {
		return sum, err
	}
	defer piece.Data.Close()
	err = piece.ReadText(func(row []*string) error {
		sum = protocol.Sum{Rows: *row[0], Sum: *row[1], Hash: c.engine.Hash}
		return scan.Verify()
	})
	return sum, err
}
