package statedb

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// nodeBytes is about what bbolt holds for each page that a transaction changes: the page, and its decoded keys.
const nodeBytes = 12 << 10

// editor changes the tree within one commit.
//
// bbolt holds all that a transaction changes in memory, and a save may touch every page of a space that is far larger
// than that. So once a commit is full, the rest of the save goes into the space's journal, which takes only its own
// bytes. The save is then durable, and further commits apply the journal before the space is read again.
type editor struct {
	*tree
	header header
	// limit is the memory at which the commit is full, and written the bytes that it has put.
	limit, written int64
}

func (e *editor) isFull() bool {
	stats := e.bucket.Tx().Stats()
	return stats.GetNodeCount()*nodeBytes+3*e.written >= e.limit
}

// put and drop keep a digest up to date.
func (e *editor) put(digest *uint64, key, value []byte) error {
	sealed := seal(key, value)
	*digest += share(sealed) - share(e.bucket.Get(key))
	e.written += int64(len(key) + len(sealed) + 32)
	return e.bucket.Put(key, sealed)
}

func (e *editor) drop(digest *uint64, key []byte) error {
	*digest -= share(e.bucket.Get(key))
	return e.bucket.Delete(key)
}

// clear drops the keys with a prefix until the commit is full, and reports whether they are all gone.
func (e *editor) clear(digest *uint64, prefix []byte) (done bool, err error) {
	for from := prefix; ; {
		var keys [][]byte
		e.each(prefix, from, func(key, _ []byte) bool {
			keys = append(keys, bytes.Clone(key))
			return len(keys) < chunkChanges
		})
		for _, key := range keys {
			if err := e.drop(digest, key); err != nil {
				return false, err
			}
		}
		if len(keys) < chunkChanges || e.isFull() {
			return len(keys) < chunkChanges, nil
		}
		last := slices.Concat(keys[len(keys)-1], []byte{0})
		if bytes.Compare(last, from) <= 0 {
			return false, errDigest
		}
		from = last
	}
}

// apply makes a chunk's changes to a space, and reports whether it got to their end.
func (e *editor) apply(l *listing, chunk []byte) (done bool, err error) {
	prefix := spacePrefix(l.number)
	for len(chunk) > 0 && err == nil {
		op, key, value, rest, ok := cutChange(chunk)
		key = slices.Concat(prefix, key)
		switch {
		case !ok:
			return false, errMalformed
		case op == opClear:
			return e.clear(&l.digest, key)
		case op == opPut:
			err = e.put(&l.digest, key, value)
		default:
			err = e.drop(&l.digest, key)
		}
		chunk = rest
		e.touch(seekBytes / 8)
	}
	return true, err
}

// save applies chunks until the commit is full, and puts the rest in the journal, which must be empty.
func (e *editor) save(name string, chunks [][]byte) (number uint64, journaled bool, err error) {
	l, err := e.listing(name)
	switch {
	case err != nil:
		return 0, false, err
	case l.removed:
		return 0, false, errClosed
	case l.number == 0:
		e.header.lastNumber++
		l.number = e.header.lastNumber
	}
	// The last chunk is applied in any case, so that a small save needs no journal.
	for first := true; len(chunks) > 0 && (first || len(chunks) == 1 || !e.isFull()); first = false {
		done, err := e.apply(&l, chunks[0])
		if err != nil {
			return 0, false, err
		}
		if !done {
			break
		}
		chunks = chunks[1:]
	}
	for i, chunk := range chunks {
		key := binary.BigEndian.AppendUint32(append(spacePrefix(l.number), tagJournal), uint32(i))
		if err := e.put(&l.digest, key, chunk); err != nil {
			return 0, false, err
		}
	}
	return l.number, len(chunks) > 0, e.list(name, l)
}

// replay applies a space's journal until the commit is full, and reports whether that is now empty.
func (e *editor) replay(name string) (done bool, err error) {
	l, err := e.listing(name)
	if err != nil || l.number == 0 {
		return true, err
	}
	journal := append(spacePrefix(l.number), tagJournal)
	for more := true; more; {
		var key, sealed []byte
		e.each(journal, journal, func(k, v []byte) bool {
			key, sealed = bytes.Clone(k), v
			return false
		})
		if key == nil {
			return true, e.list(name, l)
		}
		more, err = e.replayChunk(&l, key, sealed)
		if err != nil {
			return false, err
		}
	}
	return false, e.list(name, l)
}

// replayChunk reports whether the commit has room for another.
func (e *editor) replayChunk(l *listing, key, sealed []byte) (more bool, err error) {
	chunk, err := unseal(key, sealed)
	if err != nil {
		return false, err
	}
	done, err := e.apply(l, chunk)
	if err != nil || !done {
		return false, err
	}
	return !e.isFull(), e.drop(&l.digest, key)
}

// remove marks a space as removed and drops its keys until the commit is full. It reports whether all have gone.
func (e *editor) remove(name string) (done bool, err error) {
	l, err := e.listing(name)
	if err != nil || l.number == 0 {
		return true, err
	}
	done, err = e.clear(&l.digest, spacePrefix(l.number))
	switch {
	case err != nil:
		return false, err
	case done:
		return true, e.drop(&e.header.digest, slices.Concat(catalogPrefix, []byte(name)))
	}
	l.removed = true
	return false, e.list(name, l)
}

func (e *editor) list(name string, l listing) error {
	return e.put(&e.header.digest, slices.Concat(catalogPrefix, []byte(name)), l.encode())
}
