package streamlog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/source/streamlog/parquet"
	"github.com/edged/edged/internal/sql/catalog"
)

// A row group takes blocks until it has fullGroup events or fullGroupBytes. A reader decodes one at a time.
const (
	fullGroup      = 16384
	fullGroupBytes = 4 << 20
)

// Seal turns the oldest full journal into a Parquet file, and reports whether there was one. One goroutine
// may call it beside the writer. The file is durable before the journal goes, so a crash leaves
// either or both. A journal that proves damaged is left as it is, and is not tried again.
func (l *Log) Seal(ctx context.Context) (found bool, err error) {
	s, found, err := l.index.beginSealing()
	if !found || err != nil {
		return found, err
	}
	defer s.file.Close()
	sealed, err := l.writeSealed(ctx, s)
	if err != nil {
		l.index.endSealing(nil, errors.Is(err, errDamaged))
		return true, err
	}
	l.index.endSealing(&sealed, false)
	return true, l.dir.cannotWrite(removeFile(s.file.Name()))
}

func (l *Log) writeSealed(ctx context.Context, s openSegment) (segment, error) {
	if err := disk.Room(l.dir.path); err != nil {
		return segment{}, l.dir.cannotWrite(err)
	}
	header, _, err := readSegmentHeader(s.file, 0)
	if err != nil {
		return segment{}, l.dir.cannotRead(s.file.Name(), err)
	}
	header.version, header.Tags, header.Carried = formatVersion, nil, 0
	front, err := header.encode()
	if err != nil {
		return segment{}, err
	}
	sealed := s.segment
	var failure error
	err = disk.ReplaceWith(l.dir.segment(s.number, sealedSuffix), func(out io.Writer) error {
		t := transcription{dir: l.dir, from: s, schema: s.schema}
		var c contents
		c, failure = t.run(ctx, out, front, slices.Collect(s.blocks(0)))
		if failure == nil {
			sealed.seal(c)
			sealed.start, sealed.size, sealed.after = c.blocks[0].Start, t.out.size, s.after
		}
		return failure
	})
	if _, unreadable := errors.AsType[*ReadError](failure); unreadable {
		return segment{}, failure
	}
	return sealed, err
}

// transcription writes some blocks of a segment as a Parquet file with a schema.
type transcription struct {
	dir    directory
	from   openSegment
	schema Schema

	out *sealer
	// rows are those of the next row group, which ends as after does.
	rows  Rows
	after Head
	bytes int
	// timed lists the columns that may hold the events' time.
	timed []int
}

func (t *transcription) run(ctx context.Context, out io.Writer, header []byte, blocks []block) (c contents, err error) {
	columns := t.schema.Vectors()
	t.out, err = startSealing(out, columns, header)
	if err != nil {
		return c, err
	}
	if t.from.version < formatVersion {
		for i := range columns {
			t.timed = append(t.timed, i)
		}
	}
	for _, b := range blocks {
		if err := context.Cause(ctx); err != nil {
			return c, err
		}
		if err := t.add(b, columns); err != nil {
			return c, err
		}
	}
	if err := t.flush(); err != nil {
		return c, err
	}
	if len(t.timed) == 1 {
		return t.out.finish(t.timed[0])
	}
	return t.out.finish(catalog.Find(t.schema.Columns, t.schema.Time))
}

func (t *transcription) add(b block, columns []Column) error {
	if !t.from.sealed && t.from.version == formatVersion && b.count() >= minGroup && slices.Equal(t.schema.Columns, t.from.schema.Columns) {
		copied, err := t.copyBatch(b)
		if copied || err != nil {
			return err
		}
	}
	rows, err := t.from.read(b, b.First, b.After.Next, columns)
	if err != nil {
		return t.dir.cannotRead(t.from.file.Name(), err)
	}
	if t.rows.Rows > 0 && (t.rows.Next() != rows.First || t.rows.Rows+rows.Rows > fullGroup || t.bytes >= fullGroupBytes) {
		if err := t.flush(); err != nil {
			return err
		}
	}
	if t.rows.Rows == 0 {
		t.rows = rows
	} else {
		t.rows.Concat(rows)
	}
	t.after = b.After
	t.bytes += rows.Size()
	return nil
}

// copyBatch writes a block as a row group with the chunks that it has, if it is one batch.
func (t *transcription) copyBatch(b block) (copied bool, err error) {
	s := t.from
	batch, err := readBatchHeader(s.file, s.version, b.Start)
	if err == nil && batch.end != b.End {
		return false, nil
	}
	if err == nil {
		err = readBatches(s.file, s.version, b.Start, b.End, b.First, func(only storedBatch) error {
			batch = only
			return nil
		})
	}
	chunks, malformed := batch.chunks(len(s.schema.Columns))
	if err != nil || malformed != nil {
		return false, t.dir.cannotRead(s.file.Name(), cmp.Or(err, malformed))
	}
	if err := t.flush(); err != nil {
		return false, err
	}
	return true, t.out.addGroup(b.First, b.After, b.Summary, chunks)
}

func (t *transcription) flush() error {
	rows := t.rows
	if rows.Rows == 0 {
		return nil
	}
	t.rows, t.bytes, t.timed = Rows{}, 0, timeColumns(t.timed, rows)
	summary := rows.Summary()
	e := parquet.NewEncoder()
	defer e.Release()
	return t.out.addGroup(rows.First, t.after, summary, encodeRows(e, rows, summary))
}
