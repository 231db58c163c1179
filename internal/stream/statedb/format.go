package statedb

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// The file has one bucket, with these keys:
//
//	0                   the header: the format's version, the last space's number, and the catalog's digest
//	1 name              the catalog: a space's number, its digest, and whether it is being removed
//	2 number 'j' index  a chunk of the space's journal
//	2 number 'r'        its record
//	2 number 's' key    its state
//
// Each value ends with a CRC of its key and itself. A digest counts some keys and sums their CRCs, so
// that a key which has gone missing is noticed too. Every version must keep the start of the header.
const formatVersion = 1

var (
	bucketName    = []byte("edged state")
	headerKey     = []byte{0}
	catalogPrefix = []byte{1}
)

const (
	tagSpace   = 2
	tagJournal = 'j'
	tagRecord  = 'r'
	tagState   = 's'
)

var (
	errMalformed = errors.New("a value is malformed")
	errChecksum  = errors.New("a checksum is wrong")
	errDigest    = errors.New("some keys are missing or out of place")
)

// spacePrefix returns what a space's keys start with. To append to it makes a copy.
func spacePrefix(number uint64) []byte {
	prefix := binary.AppendUvarint([]byte{tagSpace}, number)
	return prefix[:len(prefix):len(prefix)]
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func crc(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func seal(key, value []byte) []byte {
	return binary.LittleEndian.AppendUint32(append(make([]byte, 0, len(value)+crc32.Size), value...), crc(key, value))
}

func unseal(key, sealed []byte) ([]byte, error) {
	end := len(sealed) - crc32.Size
	if end < 0 || crc(key, sealed[:end]) != binary.LittleEndian.Uint32(sealed[end:]) {
		return nil, errChecksum
	}
	return sealed[:end:end], nil
}

// share returns what a sealed value adds to a digest.
func share(sealed []byte) uint64 {
	if len(sealed) < crc32.Size {
		return 0
	}
	return shareOf(binary.LittleEndian.Uint32(sealed[len(sealed)-crc32.Size:]))
}

func shareOf(crc uint32) uint64 { return 1<<32 + uint64(crc) }

func encodeNumbers(numbers ...uint64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendUvarint(data, n)
	}
	return data
}

func decodeNumbers(data []byte, numbers ...*uint64) error {
	for _, number := range numbers {
		value, n := binary.Uvarint(data)
		if n <= 0 {
			return errMalformed
		}
		*number, data = value, data[n:]
	}
	return nil
}

// header is the file's first value, after the version.
type header struct{ lastNumber, digest uint64 }

func (h header) encode() []byte { return encodeNumbers(formatVersion, h.lastNumber, h.digest) }

// listing is a space's value in the catalog.
type listing struct {
	// number is 0 if there is no such space.
	number, digest uint64
	removed        bool
}

func (l listing) encode() []byte {
	if l.removed {
		return encodeNumbers(l.number, l.digest, 1)
	}
	return encodeNumbers(l.number, l.digest, 0)
}

func decodeListing(data []byte) (l listing, err error) {
	var removed uint64
	err = decodeNumbers(data, &l.number, &l.digest, &removed)
	l.removed = removed != 0
	return l, err
}

// maxKey is the longest key that is stored as it is. Of a longer one that much is followed by
// a hash, and the rest comes before its value. Long keys would also make the tree deep.
const maxKey = 256

func shorten(key []byte) (short, rest []byte) {
	if len(key) <= maxKey {
		return key, nil
	}
	hash := sha256.Sum256(key)
	return append(key[:maxKey:maxKey], hash[:]...), key[maxKey:]
}

// lengthen returns the key and the value that were stored under a key that may have been shortened.
func lengthen(short, stored []byte) (key, value []byte, ok bool) {
	if len(short) <= maxKey {
		return short, stored, true
	}
	rest, value, ok := cutBytes(stored)
	return append(bytes.Clone(short[:maxKey]), rest...), value, ok
}

func appendBytes(buf, field []byte) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(field))), field...)
}

func cutBytes(data []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n : n+int(size)], data[n+int(size):], true
}
