package state

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sort"

	"github.com/edged/edged/internal/sql/vector"
)

// blockList is a timeline's blocks in order, and what the store has yet to hear of them.
//
// Blocks do not overlap, but the rows of one instant may go on into the next block, which then has a higher number.
type blockList struct {
	home
	types  []vector.Type
	blocks []*block
	nextID uint64
	// bytes is the size of the pages.
	bytes int64
	// touched has the blocks whose rows or bounds are unsaved, and removed the numbers of stored ones that have gone.
	touched map[*block]struct{}
	removed []uint64
}

func (l *blockList) loadIndex() {
	l.scan(tagIndex, func(key, data []byte) bool {
		b, err := decodeIndex(key, data)
		if !l.sound(err) {
			return false
		}
		l.blocks = append(l.blocks, b)
		l.nextID = max(l.nextID, b.id+1)
		return true
	})
	slices.SortFunc(l.blocks, func(a, b *block) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.id, b.id)) })
}

// reaching returns the place of the first block that has a row at an instant or after it.
func (l *blockList) reaching(at int64) int {
	return sort.Search(len(l.blocks), func(i int) bool { return l.blocks[i].last >= at })
}

// read returns a block's page without caching it, or nil if the space has failed.
func (l *blockList) read(b *block) *page {
	if b.page != nil {
		return b.page
	}
	var p *page
	found := l.load(tagBlock, binary.BigEndian.AppendUint64(nil, b.id), func(data []byte) (err error) {
		p, err = decodePage(b, l.types, data)
		return err
	})
	if !found {
		l.sound(errors.New("a block is missing"))
	}
	return p
}

// fetch caches a block's page, and reports false if the space has failed.
func (l *blockList) fetch(b *block) bool {
	l.setPage(b, l.read(b))
	return b.page != nil
}

func (l *blockList) setPage(b *block, p *page) {
	if b.page != nil {
		l.bytes -= int64(b.page.bytes)
	}
	if p != nil {
		l.bytes += int64(p.bytes)
	}
	b.page = p
}

// touch notes that a block's page has changed.
func (l *blockList) touch(b *block) {
	b.bound()
	if l.touched == nil {
		l.touched = map[*block]struct{}{}
	}
	l.touched[b] = struct{}{}
}

// insert puts a new block of sorted rows at a place.
func (l *blockList) insert(i int, c vector.Changes) {
	b := &block{id: l.nextID, dirty: true}
	l.nextID++
	l.setPage(b, newPage(c))
	l.touch(b)
	l.blocks = slices.Insert(l.blocks, i, b)
}

// extend adds sorted rows to a cached block.
func (l *blockList) extend(b *block, c vector.Changes) {
	l.bytes -= int64(b.page.bytes)
	b.page.add(c)
	l.bytes += int64(b.page.bytes)
	b.dirty = true
	l.touch(b)
}

// trim removes some of the first rows of a cached block. Its stored rows stay, since its bounds say which are left.
func (l *blockList) trim(b *block, count int) {
	b.page.order = b.page.order[count:]
	l.touch(b)
}

// compact frees the rows that have been trimmed from a cached block.
func (l *blockList) compact(b *block) { l.setPage(b, newPage(b.page.view(nil, 0, b.count))) }

// split halves a cached block that has more than one instant, between two of them.
func (l *blockList) split(i int) {
	b := l.blocks[i]
	cut := b.page.before(max(b.page.at(b.count/2), b.first+1))
	l.insert(i, b.page.view(nil, 0, cut))
	l.trim(b, cut)
	l.compact(b)
}

// removeFirst removes the first block.
func (l *blockList) removeFirst() {
	b := l.blocks[0]
	l.setPage(b, nil)
	delete(l.touched, b)
	if b.stored {
		l.removed = append(l.removed, b.id)
	}
	l.blocks[0] = nil
	l.blocks = l.blocks[1:]
	if len(l.blocks) == 0 {
		l.blocks = nil
	}
}

func (l *blockList) changed() bool { return len(l.touched) > 0 || len(l.removed) > 0 }
func (l *blockList) size() int64   { return l.bytes }

func (l *blockList) write(w Writer) {
	key := func(tag byte, id uint64) []byte { return binary.BigEndian.AppendUint64(l.key(nil, tag), id) }
	for _, id := range l.removed {
		w.Delete(key(tagIndex, id))
		w.Delete(key(tagBlock, id))
	}
	var buf []byte
	for b := range l.touched {
		buf = b.appendIndex(buf[:0])
		w.Put(key(tagIndex, b.id), buf)
		if b.dirty {
			buf = b.page.encode(buf[:0])
			w.Put(key(tagBlock, b.id), buf)
		}
	}
}

func (l *blockList) saved() {
	for b := range l.touched {
		b.stored, b.dirty = true, false
	}
	l.touched, l.removed = nil, nil
}

func (l *blockList) evict() {
	// Pages are mostly at the ends, so this seldom looks at the rest.
	for i, j := 0, len(l.blocks)-1; i <= j && l.bytes > 0; i, j = i+1, j-1 {
		l.setPage(l.blocks[i], nil)
		l.setPage(l.blocks[j], nil)
	}
}
