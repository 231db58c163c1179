package streamlog

import (
	"errors"
	"os"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
)

// ErrGone says that the log does not have all the events that were asked for.
var ErrGone = errors.New("the events are no longer in the log")

// place is where a batch starts, and the offset of its first event.
type place struct{ segment, at, first int64 }

// places remembers those last written or found. A reader goes on from where it
// stopped, so this serves in place of an index, which would grow with the log.
type places struct {
	ring [128]place
	next int
}

func (p *places) add(found place) {
	if !slices.Contains(p.ring[:], found) {
		p.ring[p.next], p.next = found, (p.next+1)%len(p.ring)
	}
}

// before returns the last known position in a segment that is not past an offset.
func (p *places) before(s segment, offset int64) int64 {
	at := s.start
	for _, known := range p.ring {
		if known.segment == s.number && known.first <= offset {
			at = max(at, known.at)
		}
	}
	return at
}

// opened is a segment as it was at one moment. Its file outlasts its removal.
type opened struct {
	segment
	file *os.File
}

// open returns the segments for which wanted holds, up to most. The caller holds the lock.
func (l *Log) open(most int, wanted func(segment) bool) (found []opened, err error) {
	for _, s := range l.segments {
		if s.empty() || len(found) == most || !wanted(s) {
			continue
		}
		file, err := os.Open(l.path(s.number))
		if err != nil {
			closeAll(found)
			return nil, l.cannotRead(l.path(s.number), err)
		}
		found = append(found, opened{s, file})
	}
	return found, nil
}

func closeAll(segments []opened) {
	for _, s := range segments {
		s.file.Close()
	}
}

// walk returns a segment's first batch that ends as wanted. None before the offset does.
func (l *Log) walk(s opened, offset int64, wanted func(Head) bool) (stored, error) {
	l.mu.Lock()
	at := l.places.before(s.segment, offset)
	l.mu.Unlock()
	for {
		b, err := readBatch(s.file, at)
		if err != nil {
			return b, l.cannotRead(s.file.Name(), err)
		}
		if at = b.end; wanted(b.After) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.places.add(place{s.number, b.start, b.first()})
			return b, nil
		}
	}
}

// find returns the log's first batch that ends as wanted, if there is one. None before the offset does.
func (l *Log) find(offset int64, wanted func(Head) bool) (b stored, ok bool, err error) {
	l.mu.Lock()
	found, err := l.open(1, func(s segment) bool { return wanted(s.after) })
	l.mu.Unlock()
	if len(found) == 0 {
		return b, false, err
	}
	defer closeAll(found)
	b, err = l.walk(found[0], offset, func(h Head) bool { return h.Next > found[0].before.Next && wanted(h) })
	return b, err == nil, err
}

func past(offset int64) func(Head) bool { return func(h Head) bool { return h.Next > offset } }

// Since returns the offset of the first batch that arrived after a time, or of the log's end.
func (l *Log) Since(arrival int64) (int64, error) {
	_, head := l.Bounds()
	b, ok, err := l.find(-1, func(h Head) bool { return h.Arrival > arrival })
	if !ok {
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
		if from = max(from, oldest); from > head.Next {
			return Span{}, ErrGone
		}
		if most <= 0 || most >= head.Next-from {
			return Span{From: from, Head: head}, nil
		}
		last := from + most - 1
		b, ok, err := l.find(last, past(last))
		switch {
		case err != nil:
			return Span{}, err
		case !ok || b.first() > last:
			// Retention has just taken them.
		case b.After.Next == head.Next:
			return Span{From: from, Head: head}, nil
		default:
			return Span{From: from, Head: b.After, More: true}, nil
		}
	}
}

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
	l.mu.Lock()
	var found []opened
	err, growing := ErrGone, l.last().number
	if l.segments[0].before.Next <= from && from <= to && to <= l.last().after.Next {
		found, err = l.open(len(l.segments), func(s segment) bool { return max(from, s.before.Next) < min(to, s.after.Next) })
	}
	l.mu.Unlock()
	p := Pinned{Log: l.id, From: from, To: to}
	for _, s := range found {
		first, last := stored{start: s.start, header: header{After: s.before}}, stored{end: s.size}
		if err == nil && from > s.before.Next {
			first, err = l.walk(s, from, past(from))
		}
		if err == nil && to < s.after.Next {
			last, err = l.walk(s, to-1, past(to-1))
		}
		whole := first.start == s.start && last.end == s.size && s.number != growing
		part := Part{File: s.file, Start: first.start, End: last.end, Whole: whole, Columns: s.columns}
		if p.Parts = append(p.Parts, part); err == nil {
			err = l.checkPart(part, first.first())
		}
	}
	if err != nil {
		closeAll(found)
		return Pinned{}, err
	}
	return p, nil
}

// checkPart refuses a damaged part, which DuckDB could read as fewer events with no error.
func (l *Log) checkPart(p Part, first int64) (err error) {
	if p.Whole {
		_, _, err = readNote(p.File, 0, openingMagic)
	}
	if err == nil {
		err = check(p.File, p.Start, p.End, first, func(stored) {})
	}
	if err != nil {
		return l.cannotRead(p.File.Name(), err)
	}
	return nil
}
