package streamlog

import (
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/sql/catalog"
)

// segment is a file of batches.
type segment struct {
	number  int64
	columns []catalog.Column
	// The batches lie from start to size, and take the log from before to after.
	start, size   int64
	before, after Head
	// ended is the log's time at its last event, from the next segment's header.
	ended *time.Duration
}

func (s segment) empty() bool { return s.before.Next == s.after.Next }

// index is what the log knows of its segments, and finds batches in them for readers.
type index struct {
	dir directory

	// mu guards what follows against the log's writer, which alone changes the
	// segments and the tags, and so reads them with no lock.
	mu        sync.Mutex
	segments  []segment
	tags      map[string]Tag
	positions positionCache
}

func newIndex(dir directory) *index { return &index{dir: dir, tags: map[string]Tag{}} }

// load reads the headers of the segments, and returns the log's identity. It reads none of their batches.
func (x *index) load(numbers []int64) (log uint64, err error) {
	var tags []Tagging
	for i, number := range numbers {
		path := x.dir.segment(number)
		header, start, size, err := statSegment(path)
		if err != nil {
			return 0, x.dir.cannotRead(path, err)
		}
		if i > 0 && (header.Log != log || x.last().number != number-1 || x.last().size != header.Previous) {
			return 0, x.dir.cannotRead(path, errGap)
		}
		x.addSegment(number, header, start, size)
		log, tags = header.Log, header.Tags
	}
	x.retag(tags)
	return log, nil
}

// statSegment returns a segment's header, where that ends, and the file's size.
func statSegment(path string) (header segmentHeader, start, size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return header, 0, 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return header, 0, 0, err
	}
	header, start, err = readSegmentHeader(f)
	return header, start, info.Size(), err
}

// last, hasEvents, size and taggings take no lock, so only the writer may call them freely.

func (x *index) last() *segment { return &x.segments[len(x.segments)-1] }

func (x *index) hasEvents() bool { return x.segments[0].before.Next < x.last().after.Next }

func (x *index) size() (bytes int64) {
	for _, s := range x.segments {
		bytes += s.size
	}
	return bytes
}

func (x *index) taggings() (all []Tagging) {
	for _, writer := range slices.Sorted(maps.Keys(x.tags)) {
		all = append(all, Tagging{Writer: writer, Tag: x.tags[writer]})
	}
	return all
}

// addSegment takes in a segment by its header, which also says how the one before ended.
func (x *index) addSegment(number int64, h segmentHeader, start, size int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.segments) > 0 {
		x.last().after, x.last().ended = h.Head, h.PreviousEnded
	}
	x.segments = append(x.segments, segment{number: number, columns: h.Columns, start: start, size: size, before: h.Head, after: h.Head})
}

// addBatch takes in a batch at the end of the last segment.
func (x *index) addBatch(b storedBatch) {
	x.mu.Lock()
	defer x.mu.Unlock()
	last := x.last()
	last.size, last.after = b.end, b.After
	x.retag(b.tags)
	x.positions.add(position{last.number, b.start, b.first()})
}

func (x *index) retag(tags []Tagging) {
	for _, t := range tags {
		if t.Forget {
			delete(x.tags, t.Writer)
		} else {
			x.tags[t.Writer] = t.Tag
		}
	}
}

// removeOldest deletes the file under the lock, so that a reader which has found a segment can open it.
func (x *index) removeOldest() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.dir.remove(x.segments[0].number); err != nil {
		return err
	}
	x.segments = x.segments[1:]
	return nil
}

func (x *index) bounds() (oldest int64, head Head) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.segments[0].before.Next, x.last().after
}

func (x *index) tag(writer string) (tag Tag, found bool, writers int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	tag, found = x.tags[writer]
	return tag, found, len(x.tags)
}

// openSegment is a segment as it was at one moment. Its file outlasts its removal.
type openSegment struct {
	segment
	file    *os.File
	growing bool
}

func closeAll(segments []openSegment) {
	for _, s := range segments {
		s.file.Close()
	}
}

// openRange opens the segments that have the events [from, to), or returns ErrGone.
func (x *index) openRange(from, to int64) ([]openSegment, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if from < x.segments[0].before.Next || to < from || to > x.last().after.Next {
		return nil, ErrGone
	}
	return x.open(len(x.segments), func(s segment) bool { return max(from, s.before.Next) < min(to, s.after.Next) })
}

// open opens the segments for which wanted holds, up to most. The caller holds the lock.
func (x *index) open(most int, wanted func(segment) bool) (found []openSegment, err error) {
	for _, s := range x.segments {
		if s.empty() || len(found) == most || !wanted(s) {
			continue
		}
		file, err := os.Open(x.dir.segment(s.number))
		if err != nil {
			closeAll(found)
			return nil, x.dir.cannotRead(x.dir.segment(s.number), err)
		}
		found = append(found, openSegment{s, file, s.number == x.last().number})
	}
	return found, nil
}

// find returns the log's first batch that ends as wanted, if there is one. None before the offset does.
func (x *index) find(offset int64, wanted func(Head) bool) (b storedBatch, found bool, err error) {
	x.mu.Lock()
	segments, err := x.open(1, func(s segment) bool { return wanted(s.after) })
	x.mu.Unlock()
	if len(segments) == 0 {
		return b, false, err
	}
	defer closeAll(segments)
	s := segments[0]
	b, err = x.seek(s, offset, func(h Head) bool { return h.Next > s.before.Next && wanted(h) })
	return b, err == nil, err
}

// seek returns a segment's first batch that ends as wanted. None before the offset does.
func (x *index) seek(s openSegment, offset int64, wanted func(Head) bool) (storedBatch, error) {
	x.mu.Lock()
	at := x.positions.before(s.segment, offset)
	x.mu.Unlock()
	for {
		b, err := readBatch(s.file, at)
		if err != nil {
			return b, x.dir.cannotRead(s.file.Name(), err)
		}
		if wanted(b.After) {
			x.mu.Lock()
			defer x.mu.Unlock()
			x.positions.add(position{s.number, b.start, b.first()})
			return b, nil
		}
		at = b.end
	}
}

// position is where a batch starts, and the offset of its first event.
type position struct{ segment, at, first int64 }

// positionCache has those last written or found. A reader goes on from where it
// stopped, so this serves in place of a list of all batches, which would grow with the log.
type positionCache struct {
	ring [128]position
	next int
}

func (c *positionCache) add(p position) {
	if !slices.Contains(c.ring[:], p) {
		c.ring[c.next] = p
		c.next = (c.next + 1) % len(c.ring)
	}
}

// before returns the last known position in a segment that is not past an offset.
func (c *positionCache) before(s segment, offset int64) int64 {
	at := s.start
	for _, known := range c.ring {
		if known.segment == s.number && known.first <= offset {
			at = max(at, known.at)
		}
	}
	return at
}
