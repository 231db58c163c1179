package statedb

import (
	"bytes"
	"cmp"
	"slices"
)

// The kinds of change. They are stored, in the journal.
const (
	opClear = iota
	opPut
	opDelete
)

const (
	// A chunk is full with either of these. It is the least that a commit applies of a save.
	chunkChanges = 256
	chunkBytes   = 128 << 10
	// slabBytes is the most that a batch allocates at once for small changes.
	slabBytes = 256 << 10
)

// change is one encoded: its kind, its key within the space, and its value, the last two with their lengths first.
type change []byte

func cutChange(data []byte) (op byte, key, value, rest []byte, ok bool) {
	if len(data) == 0 || data[0] > opDelete {
		return 0, nil, nil, nil, false
	}
	key, rest, hasKey := cutBytes(data[1:])
	value, rest, hasValue := cutBytes(rest)
	return data[0], key, value, rest, hasKey && hasValue && len(key) > 0
}

func (c change) key() []byte {
	key, _, _ := cutBytes(c[1:])
	return key
}

// batch gathers the changes of one save. It is a [state.Writer].
type batch struct {
	changes []change
	slab    []byte
}

func (b *batch) isEmpty() bool { return len(b.changes) == 0 }

func (b *batch) Put(key, value []byte) {
	short, rest := shorten(key)
	if len(rest) > 0 {
		value = append(appendBytes(nil, rest), value...)
	}
	b.add(opPut, tagState, short, value)
}

func (b *batch) Delete(key []byte) {
	short, _ := shorten(key)
	b.add(opDelete, tagState, short, nil)
}

func (b *batch) Clear(prefix []byte) { b.add(opClear, tagState, prefix, nil) }

func (b *batch) setRecord(record []byte) {
	if len(record) == 0 {
		b.add(opDelete, tagRecord, nil, nil)
	} else {
		b.add(opPut, tagRecord, nil, record)
	}
}

func (b *batch) add(op, tag byte, key, value []byte) {
	const framing = 16
	if need := len(key) + len(value) + framing; need > cap(b.slab)-len(b.slab) {
		b.slab = make([]byte, 0, max(need, min(2*cap(b.slab), slabBytes)))
	}
	start := len(b.slab)
	var tagged [1 + maxKey + 32]byte
	b.slab = appendBytes(appendBytes(append(b.slab, op), append(append(tagged[:0], tag), key...)), value)
	b.changes = append(b.changes, b.slab[start:])
}

// chunks returns the changes in the order of their keys, in which bbolt is quickest, and empties the batch.
// A prefix that is cleared sorts before its keys, and has a chunk to itself, since that may take several commits.
func (b *batch) chunks() (chunks [][]byte) {
	slices.SortFunc(b.changes, func(x, y change) int { return cmp.Or(bytes.Compare(x.key(), y.key()), int(x[0])-int(y[0])) })
	for changes := b.changes; len(changes) > 0; {
		count, size := 1, len(changes[0])
		for count < min(len(changes), chunkChanges) && size < chunkBytes && changes[0][0] != opClear && changes[count][0] != opClear {
			size += len(changes[count])
			count++
		}
		chunks = append(chunks, slices.Concat(changes[:count]...))
		changes = changes[count:]
	}
	*b = batch{}
	return chunks
}
