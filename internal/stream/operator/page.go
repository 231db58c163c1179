package operator

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"unsafe"

	"github.com/edged/edged/internal/stream/state"
)

// item is a member of a bag. Items are ordered by their heads, and then by their keys.
// A number needs no key, and most comparisons of others never reach theirs.
type item struct {
	head uint64
	key  string
}

// itemOf returns an item that is ordered as its key is.
func itemOf(key string) item { return item{headOf(key), key} }

func (a item) compare(b item) int {
	if a.head != b.head {
		return cmp.Compare(a.head, b.head)
	}
	return strings.Compare(a.key, b.key)
}

func (a item) encode(buf []byte) []byte {
	return appendText(binary.LittleEndian.AppendUint64(buf, a.head), a.key)
}

func decodeItem(r *reader) item { return item{r.word(), r.text()} }

// entry is an item and its copies.
type entry struct {
	item
	count int64
}

// page is a node of a bag's tree. The zero page is an empty bag.
type page struct {
	// entries are sorted. Above the leaves there is one for each child, with the copies under it, and
	// an item that none there is less than. The first one's item does not count.
	entries  []entry
	children []uint64
	total    int64
	// height is 0 for a leaf.
	height int
}

// A page other than a root has at least minEntries, and all have fewer than maxEntries.
const minEntries, maxEntries = 16, 64

// maxHeight is more than any disk could hold.
const maxHeight = 16

// search returns the first entry from one on that is not less than an item, and whether it is that item.
func (p *page) search(from int, it item) (i int, found bool) {
	entries := p.entries
	for to := len(entries); from < to; {
		middle := int(uint(from+to) >> 1)
		if e := &entries[middle]; e.head < it.head || e.head == it.head && e.key < it.key {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from, from < len(entries) && entries[from].item == it
}

// childFor returns the index of the child under which an item belongs.
func (p *page) childFor(it item) int {
	i, found := p.search(1, it)
	if found {
		return i
	}
	return i - 1
}

// addToLeaf changes an item's copies, and returns how many it had.
func (p *page) addToLeaf(it item, diff int64) (had int64) {
	i, found := p.search(0, it)
	if !found {
		p.entries = slices.Insert(p.entries, i, entry{it, diff})
		return 0
	}
	had = p.entries[i].count
	p.entries[i].count += diff
	if had+diff == 0 {
		p.entries = slices.Delete(p.entries, i, i+1)
	}
	return had
}

// part returns a copy of it with only some entries.
func (p *page) part(from, to int) page {
	part := page{entries: slices.Clone(p.entries[from:to]), total: copies(p.entries[from:to]), height: p.height}
	if p.children != nil {
		part.children = slices.Clone(p.children[from:to])
	}
	return part
}

func copies(entries []entry) (total int64) {
	for i := range entries {
		total += entries[i].count
	}
	return total
}

var pageCodec = state.Codec[page]{
	Encode: func(buf []byte, p *page) []byte { return p.encode(buf) },
	Decode: func(data []byte, p *page) error {
		r := newReader(data)
		p.decode(r)
		return r.end()
	},
	Size: (*page).size,
}

func (p *page) encode(buf []byte) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(p.entries)))
	for _, e := range p.entries {
		buf = binary.AppendVarint(e.encode(buf), e.count)
	}
	buf = binary.AppendUvarint(buf, uint64(p.height))
	for _, id := range p.children {
		buf = binary.AppendUvarint(buf, id)
	}
	return buf
}

func (p *page) decode(r *reader) {
	p.entries = make([]entry, r.count(maxEntries))
	for i := range p.entries {
		p.entries[i] = entry{decodeItem(r), r.int()}
	}
	p.total = copies(p.entries)
	p.height = r.count(maxHeight)
	if p.height > 0 {
		r.require(len(p.entries) > 1)
		for range p.entries {
			p.children = append(p.children, r.uint())
		}
	}
}

func (p *page) size() int {
	size := cap(p.entries)*int(unsafe.Sizeof(entry{})) + 8*cap(p.children)
	for i := range p.entries {
		size += len(p.entries[i].key)
	}
	return size
}
