package streamlog

import (
	"context"
	"os"
	"slices"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/sql/catalog"
)

// Part is a Parquet file of events: its Columns, and then the StampColumns.
type Part struct {
	Path    string
	Columns []catalog.Column
}

// Pinned is a log's events as Parquet files, which stay readable until Close.
type Pinned struct {
	Log uint64
	// Before is the log as it was before its oldest event, and Next the offset after its last.
	Before Head
	Next   int64
	Parts  []Part
	// Only the events with these Times are sure to be there, and are verified. A reader must leave out the others.
	Times Range
	// Retracts says that some may be retractions.
	Retracts bool

	files  []*os.File
	copies []*spool.File
}

// Close lets go of the files.
func (p Pinned) Close() {
	for _, file := range p.files {
		file.Close()
	}
	for _, copied := range p.copies {
		copied.Close()
	}
}

// Pin returns at least the events that have the times. A sealed segment is read where it lies. What is
// wanted of a journal is copied to the pool, and so is a segment with a column of another type than the schema's.
func (l *Log) Pin(ctx context.Context, schema Schema, times Range, pool *spool.Pool) (Pinned, error) {
	p := Pinned{Log: l.id, Times: times}
	segments, err := l.index.pin(&p, schema)
	for _, s := range segments {
		if err == nil {
			err = l.addPart(ctx, &p, s, schema, pool)
		}
	}
	if err != nil {
		p.Close()
		return Pinned{}, err
	}
	return p, nil
}

// pin opens the segments that may have events of the times.
func (x *index) pin(p *Pinned, schema Schema) (segments []openSegment, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	p.Before, p.Next = x.segments[0].before, x.segments[len(x.segments)-1].after.Next
	// The times may be bounds on the time column, which say nothing of events that were timed by another.
	timed := schema.timeColumn()
	for i := range x.segments {
		if s := &x.segments[i]; schema.Time != "" && !s.empty() && s.schema.timeColumn() != timed {
			p.Times = Everything
		}
	}
	for i := range x.segments {
		if s := &x.segments[i]; !s.empty() && s.summary.Times.Overlaps(p.Times) {
			opened, err := x.open(s)
			if err != nil {
				return nil, err
			}
			segments, p.files = append(segments, opened), append(p.files, opened.file)
		}
	}
	return segments, nil
}

func (l *Log) addPart(ctx context.Context, p *Pinned, s openSegment, schema Schema, pool *spool.Pool) error {
	var blocks []block
	for b := range s.blocks(0) {
		if b.Times.Overlaps(p.Times) {
			blocks, p.Retracts = append(blocks, b), p.Retracts || b.Retracts
		}
	}
	if len(blocks) == 0 {
		return nil
	}
	isRetyped := func(c catalog.Column) bool {
		i := catalog.Find(schema.Columns, c.Name)
		return i >= 0 && schema.Columns[i].Type != c.Type
	}
	if s.sealed && !slices.ContainsFunc(s.schema.Columns, isRetyped) {
		if err := s.verifySealed(blocks); err != nil {
			return l.dir.cannotRead(s.file.Name(), err)
		}
		p.Parts = append(p.Parts, Part{spool.PathOf(s.file), s.schema.Columns})
		return context.Cause(ctx)
	}
	copied, err := pool.New()
	if err != nil {
		return err
	}
	p.copies = append(p.copies, copied)
	t := transcription{dir: l.dir, from: s, schema: schema}
	if _, err := t.run(ctx, copied, nil, blocks); err != nil {
		return err
	}
	p.Parts = append(p.Parts, Part{copied.Path(), schema.Columns})
	return nil
}
