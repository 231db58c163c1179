package statedb

import (
	"bytes"
	"slices"
)

// pageBytes is about the most that a scan copies in one transaction. A longer one would hold up a commit that grows the file.
const pageBytes = 256 << 10

// scan gives a copy of each key with a prefix and of its value, in order, until each returns false. No transaction is open meanwhile.
func (f *file) scan(prefix []byte, each func(key, value []byte) bool) error {
	for from := prefix; from != nil; {
		var page [][2][]byte
		err := f.view(func(t *tree) (err error) {
			size, start := 0, from
			from = nil
			t.each(prefix, start, func(key, sealed []byte) bool {
				if size >= pageBytes {
					from = bytes.Clone(key)
					return false
				}
				var value []byte
				value, err = unseal(key, sealed)
				both := slices.Concat(key, value)
				page = append(page, [2][]byte{both[:len(key):len(key)], both[len(key):]})
				size += len(both) + 48
				return err == nil
			})
			if err == nil && from != nil && bytes.Compare(from, start) <= 0 {
				return errDigest
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, pair := range page {
			if !each(pair[0], pair[1]) {
				return nil
			}
		}
	}
	return nil
}

// verify checks every key with a prefix against their digest. Nothing may change them meanwhile.
func (f *file) verify(prefix []byte, digest uint64) error {
	err := f.scan(prefix, func(key, value []byte) bool {
		digest -= shareOf(crc(key, value))
		return true
	})
	if err == nil && digest != 0 {
		return damaged(f.path, errDigest)
	}
	return err
}

// list returns the IDs of the spaces of a kind that are being removed, or of those that are not.
func (f *file) list(kind string, removed bool) (ids []string, err error) {
	prefix := append(bytes.Clone(catalogPrefix), kind...)
	var flaw error
	err = f.scan(prefix, func(key, value []byte) bool {
		var l listing
		l, flaw = decodeListing(value)
		if l.removed == removed {
			ids = append(ids, string(key[len(prefix):]))
		}
		return flaw == nil
	})
	if flaw != nil {
		return nil, damaged(f.path, flaw)
	}
	return ids, err
}

// saved is what the file has of a space. Its number is 0 if that is nothing.
type saved struct {
	number uint64
	record []byte
}

// inspect checks a space, and finishes whatever a crash has left undone of it.
func (f *file) inspect(name string) (saved, error) {
	var l listing
	var journaled bool
	err := f.view(func(t *tree) (err error) {
		l, err = t.listing(name)
		journal := append(spacePrefix(l.number), tagJournal)
		t.each(journal, journal, func(_, _ []byte) bool {
			journaled = true
			return false
		})
		return err
	})
	switch {
	case err != nil || l.number == 0:
		return saved{}, err
	case l.removed:
		return saved{}, f.remove(name)
	}
	err = f.verify(spacePrefix(l.number), l.digest)
	if err == nil && journaled {
		err = f.applyJournal(name)
	}
	if err != nil {
		return saved{}, err
	}
	found := saved{number: l.number}
	err = f.view(func(t *tree) error {
		record, _, err := t.get(spacePrefix(l.number), []byte{tagRecord})
		found.record = bytes.Clone(record)
		return err
	})
	return found, err
}
