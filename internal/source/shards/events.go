package shards

import (
	"context"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Times is the events whose _time is in [Since, Until), in microseconds. The zero value is all of them.
type Times struct{ Since, Until int64 }

// tokenSeed keeps a token from telling how many events there are.
var tokenSeed = maphash.MakeSeed()

func (l *Local) scanStream(ctx context.Context, name string, schema uint64, times Times) (*engine.Scan, error) {
	stream := l.streams.Get(name)
	if stream == nil || stream.Shard().Problem != "" {
		return nil, engine.ErrStale
	}
	retained, err := stream.Retained(ctx, streamlog.Between(times.Since, times.Until), l.spool)
	// After the pin, so that the labels are no older than the events.
	shard := stream.Shard()
	if shard.Schema() != schema || l.streams.Get(name) != stream {
		retained.Close()
		return nil, engine.ErrStale
	}
	if err != nil {
		return nil, err
	}
	scan := &engine.Scan{Shard: shard, Hidden: shard.HiddenColumns()}
	scan.Source = &events{
		stream: stream, policy: shard.Policy, pinned: retained.Pinned, from: eventsFrom(shard.Columns, scan.Hidden, retained.Pinned),
		token: maphash.Comparable(tokenSeed, [...]uint64{retained.Log, uint64(retained.Before.Next), uint64(retained.Next), schema}) | 1,
	}
	if retained.Begins != event.NoTime {
		scan.Begins = &retained.Begins
	}
	return scan, nil
}

// events is the [engine.Source] of a stream.
type events struct {
	stream *ingest.Stream
	// policy is the stream's when the events were pinned.
	policy catalog.Policy
	pinned streamlog.Pinned
	from   string
	token  uint64
	closed sync.Once
}

func (e *events) From() string  { return e.from }
func (e *events) Token() uint64 { return e.token }

// Stored events never change, and were checked when they arrived.
func (*events) Verify() error             { return nil }
func (*events) Notices([]string) []string { return nil }
func (*events) Usable([]string) error     { return nil }

func (e *events) Revised() (catalog.Policy, bool) {
	now := e.stream.Policy()
	return now, !reflect.DeepEqual(now, e.policy)
}

func (e *events) Close() { e.closed.Do(e.pinned.Close) }

// eventsFrom returns the item of FROM that yields the pinned events, less each retraction and the event that it takes back.
func eventsFrom(columns, hidden []catalog.Column, pinned streamlog.Pinned) string {
	if len(pinned.Parts) == 0 {
		return "(SELECT " + selection(slices.Concat(columns, hidden), nil) + " WHERE false)"
	}
	// Neighbouring parts that have the same columns are read together.
	var groups []partGroup
	for _, part := range pinned.Parts {
		if len(groups) == 0 || !slices.Equal(groups[len(groups)-1].columns, part.Columns) {
			groups = append(groups, partGroup{columns: part.Columns, times: pinned.Times})
		}
		last := &groups[len(groups)-1]
		last.paths = append(last.paths, sqltree.Literal(part.Path))
	}
	var retractions, reads []string
	for _, g := range groups {
		retracts := g.stamp(streamlog.RetractsColumn)
		retractions = append(retractions, fmt.Sprintf("SELECT %s FROM %s AND %[1]s >= 0", retracts, g.source()))
	}
	for _, g := range groups {
		list := selection(columns, g.columns)
		for _, c := range hidden {
			list += fmt.Sprintf(", %s AS %s", g.stamp(c.Name), sqltree.Ident(c.Name))
		}
		read := fmt.Sprintf("SELECT %s FROM %s", list, g.source())
		if pinned.Retracts {
			read += fmt.Sprintf(" AND %s < 0 AND %s NOT IN (%s)", g.stamp(streamlog.RetractsColumn), g.stamp(catalog.EventOffset), strings.Join(retractions, " UNION ALL "))
		}
		reads = append(reads, read)
	}
	return "(" + strings.Join(reads, " UNION ALL ") + ")"
}

// partGroup is Parquet files with the same columns. SQL names each by its place, since a stream's own may have any name.
type partGroup struct {
	columns []catalog.Column
	paths   []string
	times   streamlog.Range
}

func (g partGroup) stamp(name string) string {
	return fmt.Sprintf("log.c%d", len(g.columns)+slices.IndexFunc(streamlog.StampColumns, func(c streamlog.Column) bool { return c.Name == name }))
}

// source returns the files and a WHERE clause. By that, DuckDB skips the row groups that were not verified.
func (g partGroup) source() string {
	names := make([]string, len(g.columns)+len(streamlog.StampColumns))
	for i := range names {
		names[i] = fmt.Sprintf("c%d", i)
	}
	// Every event's time is far within this, and DuckDB's own range is wider.
	const far = 1 << 61
	condition := "true"
	if g.times != streamlog.Everything {
		condition = fmt.Sprintf("%s BETWEEN make_timestamptz(%d::BIGINT) AND make_timestamptz(%d::BIGINT)",
			g.stamp(catalog.EventTime), min(max(g.times.Min, -far), far), min(max(g.times.Max, -far), far))
	}
	return fmt.Sprintf("read_parquet([%s], hive_partitioning = false) AS log(%s) WHERE %s", strings.Join(g.paths, ", "), strings.Join(names, ", "), condition)
}

// selection takes each column by name from those that are stored, or else is NULL. Parquet has some types as wider ones.
func selection(columns, stored []catalog.Column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		value := "NULL"
		if j := catalog.Find(stored, c.Name); j >= 0 {
			value = fmt.Sprintf("log.c%d", j)
		}
		list[i] = fmt.Sprintf("TRY_CAST(%s AS %s) AS %s", value, c.Type, sqltree.Ident(c.Name))
	}
	return strings.Join(list, ", ")
}
