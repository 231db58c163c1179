package statedb

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// tree is the file's bucket within one transaction. It checks what it reads, and the bytes last only as long as that.
type tree struct {
	bucket *bolt.Bucket
	// touch is told of about how many bytes of the mapping are brought into memory.
	touch func(bytes int)
}

// seekBytes is about what a look-up maps, since the kernel maps the pages around one that faults.
const seekBytes = 32 << 10

// get returns the value of a key within a range.
func (t *tree) get(within, key []byte) (value []byte, found bool, err error) {
	key = append(within[:len(within):len(within)], key...)
	c := t.bucket.Cursor()
	next, sealed := c.Seek(key)
	t.touch(seekBytes + len(sealed))
	if bytes.Equal(next, key) {
		value, err = unseal(key, sealed)
		return value, err == nil, err
	}
	// Damage could hide a key. It is known to be absent only if it would lie between two sound ones.
	if err := checkNeighbour(within, next, sealed, key, 1); err != nil {
		return nil, false, err
	}
	step := c.Prev
	if next == nil {
		step = c.Last
	}
	before, sealed := step()
	return nil, false, checkNeighbour(within, before, sealed, key, -1)
}

func checkNeighbour(within, neighbour, sealed, key []byte, side int) error {
	switch {
	case neighbour == nil:
		return nil
	case bytes.Compare(neighbour, key) != side:
		return errDigest
	case !bytes.HasPrefix(neighbour, within):
		return nil
	}
	_, err := unseal(neighbour, sealed)
	return err
}

// each gives the keys with a prefix, from one on, and their sealed values, until visit returns false.
func (t *tree) each(prefix, from []byte, visit func(key, sealed []byte) bool) {
	c := t.bucket.Cursor()
	t.touch(seekBytes)
	for key, sealed := c.Seek(from); bytes.HasPrefix(key, prefix); key, sealed = c.Next() {
		t.touch(2 * (len(key) + len(sealed)))
		if !visit(key, sealed) {
			return
		}
	}
}

func (t *tree) header() (h header, version uint64, err error) {
	value, _, err := t.get(nil, headerKey)
	if err == nil {
		err = decodeNumbers(value, &version)
	}
	if err != nil || version != formatVersion {
		return h, version, err
	}
	err = decodeNumbers(value, &version, &h.lastNumber, &h.digest)
	return h, version, err
}

func (t *tree) listing(name string) (listing, error) {
	value, found, err := t.get(catalogPrefix, []byte(name))
	if !found {
		return listing{}, err
	}
	return decodeListing(value)
}
