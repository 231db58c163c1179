package streamlog

import (
	"maps"
	"os"
	"slices"
	"sync"
)

// index is what the log knows of its segments and its writers. It is safe for concurrent use.
type index struct {
	dir directory

	mu       sync.Mutex
	segments []segment
	tags     map[string]Tag
	// sealing is the number of the segment that is being sealed, or 0. unsealable has those that proved damaged.
	sealing    int64
	unsealable []int64
}

func newIndex(dir directory) *index { return &index{dir: dir, tags: map[string]Tag{}} }

// load reads the segments but for the last one's batches, and returns the log's identity. The last keeps the size of its file.
func (x *index) load(files []segmentFile) (log uint64, err error) {
	var tags []Tagging
	for i, f := range files {
		path := x.dir.segment(f.number, f.suffix)
		s, header, err := loadSegment(path, f.number, f.suffix == sealedSuffix, i == len(files)-1)
		if err == nil && s.suffix() != f.suffix {
			err = errDamaged
		}
		if err == nil && i > 0 && (header.Log != log || !x.last().precedes(f.number, header)) {
			err = errGap
		}
		if err != nil {
			return 0, x.dir.cannotRead(path, err)
		}
		x.addSegment(s, header)
		log, tags = header.Log, header.Tags
	}
	x.retag(tags)
	return log, nil
}

// precedes reports whether it ends where a segment with the header begins.
func (s segment) precedes(number int64, h segmentHeader) bool {
	return s.number == number-1 && (s.sealed || s.size == h.Previous) && (s.damage != nil || s.after.Next == h.Head.Next)
}

func (x *index) last() segment {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.segments[len(x.segments)-1]
}

// oldest also returns how many segments there are, and the bytes of all but their carried tags.
func (x *index) oldest() (s segment, count int, bytes int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range x.segments {
		bytes += x.segments[i].size - x.segments[i].carried
	}
	return x.segments[0], len(x.segments), bytes
}

// bounds returns the log as it was before its oldest event, and as it is after its last.
func (x *index) bounds() (before, after Head) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.segments[0].before, x.segments[len(x.segments)-1].after
}

func (x *index) hasEvents() bool {
	before, after := x.bounds()
	return before.Next < after.Next
}

// addSegment takes in a segment with its header, which also says how the one before ended.
func (x *index) addSegment(s segment, h segmentHeader) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if count := len(x.segments); count > 0 {
		x.segments[count-1].after, x.segments[count-1].ended = h.Head, h.PreviousEnded
	}
	x.segments = append(x.segments, s)
}

// addBatch takes in a batch at the end of the last segment.
func (x *index) addBatch(b storedBatch) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.segments[len(x.segments)-1].addBatch(b)
	x.retag(b.tags)
}

func (x *index) retag(tags []Tagging) {
	for _, t := range tags {
		delete(x.tags, t.Writer)
		if !t.Forget {
			t.Tag.Data = slices.Clone(t.Tag.Data)
			x.tags[t.Writer] = t.Tag
		}
	}
}

func (x *index) taggings() (all []Tagging) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, writer := range slices.Sorted(maps.Keys(x.tags)) {
		all = append(all, Tagging{Writer: writer, Tag: x.tags[writer]})
	}
	return all
}

// removeOldest deletes the file under the lock, so that a reader which has found a segment can open it.
// It leaves one that is being sealed.
func (x *index) removeOldest() (removed bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.segments[0].number == x.sealing {
		return false, nil
	}
	if err := x.dir.remove(x.segments[0].number); err != nil {
		return false, err
	}
	x.segments = slices.Delete(x.segments, 0, 1)
	return true, nil
}

// open opens a segment's file. The caller holds the lock.
func (x *index) open(s *segment) (openSegment, error) {
	path := x.dir.segment(s.number, s.suffix())
	if s.damage != nil {
		return openSegment{}, x.dir.cannotRead(path, s.damage)
	}
	file, err := os.Open(path)
	if err != nil {
		return openSegment{}, x.dir.cannotRead(path, err)
	}
	return openSegment{*s, file}, nil
}

// unsealed returns the oldest journal that is full and can be sealed, or nil. The caller holds the lock.
func (x *index) unsealed() *segment {
	for i := range len(x.segments) - 1 {
		if s := &x.segments[i]; !s.sealed && !s.empty() && !slices.Contains(x.unsealable, s.number) {
			return s
		}
	}
	return nil
}

// beginSealing opens that journal, which then stays until endSealing.
func (x *index) beginSealing() (_ openSegment, found bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	s := x.unsealed()
	if s == nil {
		return openSegment{}, false, nil
	}
	opened, err := x.open(s)
	switch {
	case err == nil:
		x.sealing = s.number
	case s.damage != nil:
		x.unsealable = append(x.unsealable, s.number)
	}
	return opened, true, err
}

// endSealing puts the sealed segment, if there is one, in its journal's place.
func (x *index) endSealing(sealed *segment, damaged bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if sealed != nil {
		x.segments[sealed.number-x.segments[0].number] = *sealed
	}
	if damaged {
		x.unsealable = append(x.unsealable, x.sealing)
	}
	x.sealing = 0
}
