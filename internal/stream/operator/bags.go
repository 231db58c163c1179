package operator

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/edged/edged/internal/stream/state"
)

// bags keeps an operator's sorted multisets. Each is a B+ tree that counts the copies under every
// page, so an item can be found by its place too. The root is part of a value of its owner's, and is
// all that a small bag has. The other pages are values of their own, which are saved and evicted apart.
//
// Copies may be negative, since within an instant a row may leave before it enters.
type bags struct {
	name string
	// room is asked for the pages' space when the first is needed.
	room   func() *state.Space
	pages  *state.Table[page]
	lastID *state.Cell[uint64]
	key    [8]byte
	// err is set if a page is missing or malformed. All since then is void.
	err error
}

// reset drops all bags, and says where the next go.
func (b *bags) reset(room func() *state.Space) {
	if b.pages != nil {
		b.pages.Clear()
	}
	b.room, b.pages, b.lastID = room, nil, nil
}

func (b *bags) table() *state.Table[page] {
	if b.pages == nil {
		space := b.room()
		b.pages, b.lastID = state.NewTable(space, b.name+"pages", pageCodec), state.NewCell[uint64](space, b.name+"page")
	}
	return b.pages
}

func (b *bags) keyOf(id uint64) []byte { return binary.BigEndian.AppendUint64(b.key[:0], id) }

// get returns a page's child, which is only to be read. edit returns one to change.
func (b *bags) get(parent *page, i int) *page {
	return b.checked(parent, b.table().Get(b.keyOf(parent.children[i])))
}

func (b *bags) edit(parent *page, i int) *page {
	child, _ := b.table().Edit(b.keyOf(parent.children[i]))
	return b.checked(parent, child)
}

// checked gives an empty leaf for a child that is missing or out of place, so that every descent ends.
func (b *bags) checked(parent, child *page) *page {
	if child == nil || len(child.entries) == 0 || child.height != parent.height-1 {
		b.err = errDamaged
		return &page{}
	}
	return child
}

func (b *bags) create(content page) (id uint64, p *page) {
	pages := b.table()
	id = b.lastID.Get() + 1
	b.lastID.Set(id)
	p, _ = pages.Edit(b.keyOf(id))
	*p = content
	return id, p
}

// remove deletes a page's child, and returns what that held.
func (b *bags) remove(parent *page, i int) page {
	content := *b.get(parent, i)
	b.pages.Delete(b.keyOf(parent.children[i]))
	return content
}

// add changes an item's copies by a number that is not zero, and returns how many it had.
func (b *bags) add(root *page, it item, diff int64) (had int64) {
	had = b.addUnder(root, it, diff)
	switch {
	case len(root.entries) >= maxEntries:
		id, child := b.create(*root)
		*root = page{entries: []entry{{}}, children: []uint64{id}, total: root.total, height: root.height + 1}
		b.split(root, 0, child)
	case len(root.children) == 1:
		*root = b.remove(root, 0)
	}
	return had
}

func (b *bags) addUnder(p *page, it item, diff int64) (had int64) {
	p.total += diff
	if p.children == nil {
		return p.addToLeaf(it, diff)
	}
	i := p.childFor(it)
	p.entries[i].count += diff
	child := b.edit(p, i)
	had = b.addUnder(child, it, diff)
	switch {
	case b.err != nil:
	case len(child.entries) >= maxEntries:
		b.split(p, i, child)
	case len(child.entries) < minEntries:
		b.merge(p, max(i-1, 0))
	}
	return had
}

// split moves half of a parent's child to a new page.
func (b *bags) split(parent *page, i int, child *page) {
	half := len(child.entries) / 2
	id, right := b.create(child.part(half, len(child.entries)))
	*child = child.part(0, half)
	parent.entries[i].count = child.total
	parent.entries = slices.Insert(parent.entries, i+1, entry{right.entries[0].item, right.total})
	parent.children = slices.Insert(parent.children, i+1, id)
}

// merge joins a parent's child and the next, and splits them anew if they are too many.
func (b *bags) merge(parent *page, i int) {
	left, right := b.edit(parent, i), b.remove(parent, i+1)
	if b.err != nil {
		return
	}
	if right.height > 0 {
		right.entries[0].item = parent.entries[i+1].item
	}
	left.entries, left.children = append(left.entries, right.entries...), append(left.children, right.children...)
	left.total += right.total
	parent.entries[i].count = left.total
	parent.entries, parent.children = slices.Delete(parent.entries, i+1, i+2), slices.Delete(parent.children, i+1, i+2)
	if len(left.entries) >= maxEntries {
		b.split(parent, i, left)
	}
}

// clear empties a bag.
func (b *bags) clear(root *page) {
	for i := range root.children {
		child := b.remove(root, i)
		b.clear(&child)
	}
	*root = page{}
}

// edge returns the least or the greatest item, or the zero one if there is none.
func (b *bags) edge(p *page, greatest bool) item {
	for len(p.entries) > 0 {
		i := 0
		if greatest {
			i = len(p.entries) - 1
		}
		if p.children == nil {
			return p.entries[i].item
		}
		p = b.get(p, i)
	}
	return item{}
}

// before returns how many copies there are of items less than one.
func (b *bags) before(p *page, it item) (count int64) {
	for p.children != nil {
		i := p.childFor(it)
		count += copies(p.entries[:i])
		p = b.get(p, i)
	}
	i, _ := p.search(0, it)
	return count + copies(p.entries[:i])
}

// after yields the entries in order, less so many copies at the start. The bag must not change meanwhile.
func (b *bags) after(root *page, skip int64) iter.Seq[entry] {
	return func(yield func(entry) bool) { b.walk(root, &skip, yield) }
}

func (b *bags) walk(p *page, skip *int64, yield func(entry) bool) (more bool) {
	for i, e := range p.entries {
		switch {
		case *skip > 0 && e.count <= *skip:
			*skip -= e.count
		case p.children != nil:
			if !b.walk(b.get(p, i), skip, yield) {
				return false
			}
		default:
			e.count -= *skip
			*skip = 0
			if !yield(e) {
				return false
			}
		}
	}
	return true
}
