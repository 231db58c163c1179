package streamlog

import (
	"errors"
	"os"

	"github.com/edged/edged/internal/sql/catalog"
)

// ErrGone says that the log does not have all the events that were asked for.
var ErrGone = errors.New("the events are no longer in the log")

// Since returns the offset of the first batch that arrived after a time, or of the log's end.
func (l *Log) Since(arrival int64) (int64, error) {
	_, head := l.Bounds()
	b, found, err := l.index.find(-1, func(h Head) bool { return h.Arrival > arrival })
	if !found {
		return head.Next, err
	}
	return b.first(), nil
}

// Span is a run of events, and the log as it was after them.
type Span struct {
	From int64
	Head
	// More says that the log goes on.
	More bool
}

// Span returns about so many events from an offset, or from the oldest if that is
// later. It ends with a batch. If most is not above 0, it ends with the log.
func (l *Log) Span(from, most int64) (Span, error) {
	for {
		oldest, head := l.Bounds()
		from = max(from, oldest)
		if from > head.Next {
			return Span{}, ErrGone
		}
		if most <= 0 || most >= head.Next-from {
			return Span{From: from, Head: head}, nil
		}
		last := from + most - 1
		b, found, err := l.index.find(last, past(last))
		switch {
		case err != nil:
			return Span{}, err
		case !found || b.first() > last:
			// Retention has just taken them.
		case b.After.Next == head.Next:
			return Span{From: from, Head: head}, nil
		default:
			return Span{From: from, Head: b.After, More: true}, nil
		}
	}
}

func past(offset int64) func(Head) bool { return func(h Head) bool { return h.Next > offset } }

// Part is whole batches in one segment. The bytes from Start to End are a zstd file of their lines.
type Part struct {
	File       *os.File
	Start, End int64
	// Whole says that those are all the file's batches, and that it will get no more.
	Whole   bool
	Columns []catalog.Column
}

// Pinned is the events [From, To) of a log, which stay readable until Close.
// The first part and the last may also have others.
type Pinned struct {
	Log      uint64
	From, To int64
	Parts    []Part
}

// Close lets go of the files.
func (p Pinned) Close() {
	for _, part := range p.Parts {
		part.File.Close()
	}
}

// PinAll returns all that the log holds.
func (l *Log) PinAll() (Pinned, error) {
	for {
		oldest, head := l.Bounds()
		if p, err := l.Pin(oldest, head.Next); !errors.Is(err, ErrGone) {
			return p, err
		}
	}
}

// Pin returns the events [from, to), or ErrGone.
func (l *Log) Pin(from, to int64) (Pinned, error) {
	segments, err := l.index.openRange(from, to)
	if err != nil {
		return Pinned{}, err
	}
	p := Pinned{Log: l.id, From: from, To: to}
	for _, s := range segments {
		part, err := l.partOf(s, from, to)
		if err != nil {
			closeAll(segments)
			return Pinned{}, err
		}
		p.Parts = append(p.Parts, part)
	}
	return p, nil
}

// partOf returns the batches of a segment that have any of the events [from, to).
func (l *Log) partOf(s openSegment, from, to int64) (Part, error) {
	part := Part{File: s.file, Start: s.start, End: s.size, Columns: s.columns}
	first := s.before.Next
	if from > s.before.Next {
		b, err := l.index.seek(s, from, past(from))
		if err != nil {
			return Part{}, err
		}
		part.Start, first = b.start, b.first()
	}
	if to < s.after.Next {
		b, err := l.index.seek(s, to-1, past(to-1))
		if err != nil {
			return Part{}, err
		}
		part.End = b.end
	}
	part.Whole = part.Start == s.start && part.End == s.size && !s.growing
	if err := part.verify(first); err != nil {
		return Part{}, l.dir.cannotRead(s.file.Name(), err)
	}
	return part, nil
}

// verify refuses a damaged part, which DuckDB could read as fewer events with no error.
func (p Part) verify(first int64) error {
	if p.Whole {
		if _, _, err := readMeta(p.File, 0, segmentMagic); err != nil {
			return err
		}
	}
	return verify(p.File, p.Start, p.End, first, func(storedBatch) {})
}
