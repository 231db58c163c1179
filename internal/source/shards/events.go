package shards

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Cut is the events [From, To) of a stream's log. An event's watermark is raised to Floor if it is less.
type Cut struct {
	Log      uint64
	From, To int64
	Floor    int64
}

// logOptions leave DuckDB nothing to detect. Its parallel reader must guess where
// lines start, which a text with line breaks in it can mislead.
var logOptions = fmt.Sprintf(`auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\n', allow_quoted_nulls = false, `+
	`compression = 'zstd', hive_partitioning = false, parallel = false, max_line_size = %d, buffer_size = %d`, event.MaxLine, 2*event.MaxLine)

// tokenSeed keeps a token from telling how many events there are.
var tokenSeed = maphash.MakeSeed()

// ScanEvents is Scan for a cut of a stream, or [engine.ErrStale] if the log is another or no longer
// has all of it. The scan's Input also takes catalog.EventColumns.
func (l *Local) ScanEvents(_ context.Context, name string, schema uint64, cut Cut) (*engine.Scan, error) {
	return l.scanStream(name, schema, &cut.Floor, func(s *ingest.Stream) (streamlog.Pinned, error) {
		return s.Pin(cut.Log, cut.From, cut.To)
	})
}

// scanStream gives the hidden columns only if there is a floor.
func (l *Local) scanStream(name string, schema uint64, floor *int64, pin func(*ingest.Stream) (streamlog.Pinned, error)) (*engine.Scan, error) {
	stream := l.streams.Get(name)
	if stream == nil || stream.Shard().Problem != "" {
		return nil, engine.ErrStale
	}
	pinned, err := pin(stream)
	// After the pin, so that the labels are no older than the events.
	shard := stream.Shard()
	if errors.Is(err, streamlog.ErrGone) || shard.Schema() != schema || l.streams.Get(name) != stream {
		pinned.Close()
		return nil, engine.ErrStale
	}
	if err != nil {
		return nil, err
	}
	rows := &events{
		stream: stream, policy: shard.Policy, pinned: pinned,
		token: maphash.Comparable(tokenSeed, [...]uint64{pinned.Log, uint64(pinned.From), uint64(pinned.To), schema}) | 1,
	}
	paths, err := rows.paths(l.spool)
	if err != nil {
		rows.Close()
		return nil, err
	}
	rows.from = eventsFrom(shard.Columns, pinned, paths)
	scan := &engine.Scan{Shard: shard, Source: rows}
	if floor != nil {
		rows.from = fmt.Sprintf("(SELECT * REPLACE (greatest(%s, CAST('%d' AS BIGINT)) AS %[1]s) FROM %[3]s)", catalog.EventWatermark, *floor, rows.from)
		scan.Hidden = hiddenColumns()
	}
	return scan, nil
}

// events is the [engine.Source] of a stream.
type events struct {
	stream *ingest.Stream
	// policy is the stream's when the events were pinned.
	policy catalog.Policy
	pinned streamlog.Pinned
	copies []*spool.File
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

func (e *events) Close() {
	e.closed.Do(func() {
		e.pinned.Close()
		for _, c := range e.copies {
			c.Close()
		}
	})
}

// paths returns one for each pinned part. DuckDB reads only whole files, so any other part is copied, still compressed.
func (e *events) paths(pool *spool.Pool) (paths []string, err error) {
	for _, part := range e.pinned.Parts {
		if part.Whole {
			paths = append(paths, spool.PathOf(part.File))
			continue
		}
		copied, err := pool.New()
		if err != nil {
			return nil, err
		}
		e.copies = append(e.copies, copied)
		size := part.End - part.Start
		if _, err := io.CopyN(copied, io.NewSectionReader(part.File, part.Start, size), size); err != nil {
			return nil, err
		}
		paths = append(paths, copied.Path())
	}
	return paths, nil
}

func hiddenColumns() (columns []catalog.Column) {
	for _, name := range catalog.EventColumns {
		columns = append(columns, catalog.Column{Name: name, Type: "BIGINT"})
	}
	return columns
}

// eventsFrom returns the item of FROM that yields the pinned events, with the columns and the hidden ones.
func eventsFrom(columns []catalog.Column, pinned streamlog.Pinned, paths []string) string {
	columns = slices.Concat(columns, hiddenColumns())
	if len(paths) == 0 {
		return "(SELECT " + selection(columns, nil) + " WHERE false)"
	}
	// Neighbouring parts that were written with the same columns are read together.
	var reads []string
	for start := 0; start < len(paths); {
		written := pinned.Parts[start].Columns
		end := start + 1
		for end < len(paths) && slices.Equal(pinned.Parts[end].Columns, written) {
			end++
		}
		reads = append(reads, readParts(columns, written, paths[start:end], pinned.From, pinned.To))
		start = end
	}
	return "(" + strings.Join(reads, " UNION ALL ") + ")"
}

// readParts returns the query of the events [from, to) in files that have the written columns.
func readParts(columns, written []catalog.Column, paths []string, from, to int64) string {
	var files, types []string
	for _, path := range paths {
		files = append(files, sqltree.Literal(path))
	}
	written = slices.Concat(written, hiddenColumns())
	for i, c := range written {
		// A column that has changed its type is read as text. That of a time says that it is in UTC, which a cast from its old type would lose.
		if now := catalog.Find(columns, c.Name); now < 0 || columns[now].Type != c.Type {
			written[i].Type = "VARCHAR"
		}
		types = append(types, fmt.Sprintf("c%d: %s", i, sqltree.Literal(written[i].Type)))
	}
	offset := len(written) - 1
	return fmt.Sprintf("SELECT %s FROM read_csv([%s], columns = {%s}, %s) AS log WHERE log.c%d BETWEEN %d AND %d",
		selection(columns, written), strings.Join(files, ", "), strings.Join(types, ", "), logOptions, offset, from, to-1)
}

// selection takes each column by name from those that were read, or else is NULL.
func selection(columns, read []catalog.Column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		value := fmt.Sprintf("CAST(NULL AS %s)", c.Type)
		if j := catalog.Find(read, c.Name); j >= 0 {
			value = fmt.Sprintf("log.c%d", j)
			if read[j].Type != c.Type {
				value = fmt.Sprintf("TRY_CAST(%s AS %s)", value, c.Type)
			}
		}
		list[i] = value + " AS " + sqltree.Ident(c.Name)
	}
	return strings.Join(list, ", ")
}
