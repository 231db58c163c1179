package statedb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"syscall"

	"github.com/edged/edged/internal/base/disk"
)

// bbolt believes its pages. A cycle among them overflows the stack and a wild length exhausts memory, from
// neither of which Go recovers, and if its latest meta page is bad it quietly goes back a commit. Its own
// check has the same faults. So their structure is checked here first, as version 2 of its format lays it out.
const (
	pageHeader   = 16 // ID uint64, flags uint16, count uint16, overflow uint32
	elementSize  = 16
	bucketHeader = 16 // root uint64, sequence uint64
	metaSize     = 64

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketLeaf   = 0x01
	// longFreelist is the count of a freelist whose first element is its true count.
	longFreelist = 0xFFFF

	maxDepth    = 64
	minPageSize = 1 << 10
	maxPageSize = 1 << 20
)

var native = binary.NativeEndian

// meta is what a meta page says.
type meta struct{ pageSize, root, freelist, pages, txID uint64 }

// pageChecker walks a file's pages.
type pageChecker struct {
	from io.ReaderAt
	meta
	// seen has a bit for each page.
	seen []uint64
}

func checkPages(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return disk.CannotRead(path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err == nil {
		err = checkLayout(f, info.Size())
	}
	if _, isSystem := errors.AsType[syscall.Errno](err); isSystem && !errors.Is(err, syscall.EIO) {
		return disk.CannotRead(path, err)
	}
	if err != nil {
		return damaged(path, err)
	}
	return nil
}

var errShort = errors.New("it is cut short")

func checkLayout(from io.ReaderAt, size int64) error {
	first, err := readMeta(from, 0)
	if err != nil {
		return err
	}
	latest, err := readMeta(from, int64(first.pageSize))
	if err != nil {
		return err
	}
	if first.txID >= latest.txID {
		latest = first
	}
	if latest.pages > uint64(size)/latest.pageSize {
		return errShort
	}
	c := pageChecker{from: from, meta: latest, seen: make([]uint64, latest.pages/64+1)}
	if err := c.checkTree(c.root, 0); err != nil {
		return err
	}
	return c.checkFreelist()
}

func readMeta(from io.ReaderAt, offset int64) (meta, error) {
	data := make([]byte, metaSize)
	if err := readAt(from, data, offset+pageHeader); err != nil {
		return meta{}, err
	}
	hash := fnv.New64a()
	hash.Write(data[:metaSize-8])
	m := meta{uint64(native.Uint32(data[8:])), native.Uint64(data[16:]), native.Uint64(data[32:]), native.Uint64(data[40:]), native.Uint64(data[48:])}
	if hash.Sum64() != native.Uint64(data[metaSize-8:]) || m.pageSize < minPageSize || m.pageSize > maxPageSize {
		return meta{}, errors.New("its header is bad")
	}
	return m, nil
}

func readAt(from io.ReaderAt, data []byte, offset int64) error {
	_, err := from.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return errShort
	}
	return err
}

func badPage(id uint64) error { return fmt.Errorf("page %d is bad", id) }

// claim reports whether a page is in the file, and has no other use.
func (c *pageChecker) claim(id uint64) bool {
	if id < 2 || id >= c.pages || c.seen[id/64]&(1<<(id%64)) != 0 {
		return false
	}
	c.seen[id/64] |= 1 << (id % 64)
	return true
}

// read claims a page and those that it overflows into. It returns the first, and the length of all.
func (c *pageChecker) read(id uint64) (page []byte, length uint64, err error) {
	if !c.claim(id) {
		return nil, 0, badPage(id)
	}
	page = make([]byte, c.pageSize)
	if err := readAt(c.from, page, int64(id*c.pageSize)); err != nil {
		return nil, 0, err
	}
	overflow := uint64(native.Uint32(page[12:]))
	for i := range overflow {
		if !c.claim(id + 1 + i) {
			return nil, 0, badPage(id)
		}
	}
	if native.Uint64(page) != id {
		return nil, 0, badPage(id)
	}
	return page, (1 + overflow) * c.pageSize, nil
}

func (c *pageChecker) checkTree(id uint64, depth int) error {
	page, length, err := c.read(id)
	if err != nil {
		return err
	}
	return c.checkNode(id, page, length, depth)
}

// checkNode checks a page of the tree, or a small bucket's that is held within one. bbolt splits
// a node long before its elements fill a page, so those are all in the first.
func (c *pageChecker) checkNode(id uint64, page []byte, length uint64, depth int) error {
	if len(page) < pageHeader || depth > maxDepth {
		return badPage(id)
	}
	flags, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if flags != leafPage && (flags != branchPage || count == 0) || pageHeader+count*elementSize > len(page) {
		return badPage(id)
	}
	for i := range count {
		start := uint64(pageHeader + i*elementSize)
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[start+4*n:])) }
		var err error
		switch value := start + field(1) + field(2); {
		case flags == branchPage && (start+field(0)+field(1) > length || field(1) == 0):
			err = badPage(id)
		case flags == branchPage:
			err = c.checkTree(native.Uint64(page[start+8:]), depth+1)
		case value+field(3) > length || field(2) == 0 || field(0) > bucketLeaf:
			err = badPage(id)
		case field(0) == bucketLeaf:
			err = c.checkBucket(id, page[min(value, uint64(len(page))):min(value+field(3), uint64(len(page)))], depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *pageChecker) checkBucket(id uint64, value []byte, depth int) error {
	if len(value) < bucketHeader {
		return badPage(id)
	}
	if root := native.Uint64(value); root != 0 {
		return c.checkTree(root, depth+1)
	}
	inline := value[bucketHeader:]
	if len(inline) < pageHeader || native.Uint16(inline[8:]) != leafPage {
		return badPage(id)
	}
	return c.checkNode(id, inline, uint64(len(inline)), depth+1)
}

// checkFreelist makes sure that no page which is in use will be given out again.
func (c *pageChecker) checkFreelist() error {
	page, length, err := c.read(c.freelist)
	if err != nil {
		return err
	}
	count, start := uint64(native.Uint16(page[10:])), uint64(pageHeader)
	if count == longFreelist {
		count, start = native.Uint64(page[start:]), start+8
	}
	if native.Uint16(page[8:]) != freelistPage || count > (length-start)/8 {
		return badPage(c.freelist)
	}
	ids := make([]byte, 8*count)
	if err := readAt(c.from, ids, int64(c.freelist*c.pageSize+start)); err != nil && count > 0 {
		return err
	}
	for ; len(ids) > 0; ids = ids[8:] {
		if !c.claim(native.Uint64(ids)) {
			return badPage(c.freelist)
		}
	}
	return nil
}
