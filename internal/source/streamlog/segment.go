package streamlog

import (
	"iter"
	"os"
	"sort"
	"time"

	"github.com/edged/edged/internal/source/streamlog/parquet"
)

const (
	// A journal's block takes batches until it has minGroup events or journalBlock bytes.
	minGroup     = 4096
	journalBlock = 256 << 10
)

// block is the events that are read or skipped together: a row group, or a run of a journal's batches.
// A sealed segment stores these fields in this order.
type block struct {
	// Its bytes are from Start to End, and its events from First to After.Next.
	Start, End, First int64
	After             Head
	Summary
	// Only a row group has these: where its places are, and the sum of its bytes.
	Places int64
	Sum    uint32
}

func (b block) count() int { return int(b.After.Next - b.First) }

// segment is a file of events.
type segment struct {
	number  int64
	version uint32
	sealed  bool
	schema  Schema
	// The blocks lie from start on, and take the log from before to after. size is the file's.
	start, size   int64
	before, after Head
	// carried is how many of a journal's bytes are the tags of earlier segments.
	carried int64
	// ended is the log's time at its last event, from the next segment's header.
	ended *time.Duration

	// No block in closed changes, so a copy of the segment can share them. open is a journal's last, or the zero block.
	closed  []block
	open    block
	summary Summary
	// damage says why its blocks are unknown, or is nil.
	damage error
}

func newSegment(number int64, h segmentHeader, start int64) segment {
	return segment{
		number: number, version: h.version, schema: Schema{h.Columns, h.Time}, start: start, size: start,
		before: h.Head, after: h.Head, carried: h.Carried, summary: noEvents,
	}
}

func (s segment) empty() bool { return s.before.Next == s.after.Next }

func (s segment) suffix() string {
	switch {
	case s.sealed:
		return sealedSuffix
	case s.version < formatVersion:
		return suffixV1
	}
	return journalSuffix
}

// addBatch takes in one at the end of a journal.
func (s *segment) addBatch(b storedBatch) {
	s.size, s.after = b.end, b.After
	if b.Count == 0 {
		return
	}
	if s.open.count() >= minGroup || s.open.count() > 0 && (b.isGroup() || b.end-s.open.Start > journalBlock) {
		s.closed, s.open = append(s.closed, s.open), block{}
	}
	if s.open.count() == 0 {
		s.open = block{Start: b.start, First: b.first(), Summary: noEvents}
	}
	s.open.End, s.open.After, s.open.Summary = b.end, b.After, s.open.union(b.Summary)
	s.summary = s.summary.union(b.Summary)
}

// blocks gives those that have events at an offset or later.
func (s segment) blocks(from int64) iter.Seq[block] {
	return func(yield func(block) bool) {
		for _, b := range s.closed[sort.Search(len(s.closed), func(i int) bool { return s.closed[i].After.Next > from }):] {
			if !yield(b) {
				return
			}
		}
		if s.open.count() > 0 && s.open.After.Next > from {
			yield(s.open)
		}
	}
}

// loadSegment reads a segment's header, and unless it is the last, finds its blocks.
// Damage after the header is left for a reader to meet, so that the later segments can still be read.
func loadSegment(path string, number int64, sealed, isLast bool) (s segment, h segmentHeader, err error) {
	file, err := os.Open(path)
	if err != nil {
		return s, h, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return s, h, err
	}
	var at int64
	if sealed {
		at = int64(len(parquet.Magic))
	}
	h, start, err := readSegmentHeader(file, at)
	if err != nil {
		return s, h, err
	}
	s = newSegment(number, h, start)
	switch {
	case sealed:
		var c contents
		c, s.damage = readContents(file, info.Size())
		s.seal(c)
	case !isLast:
		s.damage = readBatches(file, h.version, start, info.Size(), h.Head.Next, func(b storedBatch) error {
			s.addBatch(b)
			return nil
		})
	}
	s.size = info.Size()
	if s.damage != nil {
		s.summary = Summary{Times: Everything, Groups: Everything}
	}
	return s, h, nil
}

// seal makes it the segment of a Parquet file with these contents.
func (s *segment) seal(c contents) {
	s.sealed, s.version, s.carried = true, formatVersion, 0
	s.closed, s.open, s.summary = c.blocks, block{}, noEvents
	if c.Time >= 0 && int(c.Time) < len(s.schema.Columns) {
		s.schema.Time = s.schema.Columns[c.Time].Name
	}
	for _, b := range c.blocks {
		s.after, s.summary = b.After, s.summary.union(b.Summary)
	}
}

// openSegment is a segment as it was at one moment. Its file outlasts its removal.
type openSegment struct {
	segment
	file *os.File
}

// read returns the events [from, to) of a block.
func (s openSegment) read(b block, from, to int64, wanted []Column) (Rows, error) {
	d := newDecoder(s.schema, wanted)
	var err error
	if s.sealed {
		err = d.addGroup(s.file, b)
	} else {
		err = readBatches(s.file, s.version, b.Start, b.End, b.First, func(batch storedBatch) error {
			if max(from, batch.first()) >= min(to, batch.After.Next) {
				return nil
			}
			return d.addBatch(s.version, batch)
		})
	}
	if err != nil {
		return Rows{}, err
	}
	if d.rows.First > from || d.rows.Next() < to {
		return Rows{}, errDamaged
	}
	return d.result(from, to), nil
}
