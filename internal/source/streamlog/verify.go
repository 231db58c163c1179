package streamlog

import (
	"bytes"
	"errors"
	"io"

	"github.com/edged/edged/internal/base/checksum"
)

// verify reads the bytes from at to end, whose first event has the offset next. It gives
// each batch to sound, up to one that is damaged or is not the next.
func verify(file io.ReaderAt, at, end, next int64, sound func(storedBatch)) error {
	r := &readAhead{file: file, data: make([]byte, 0, min(end-at, 64<<10))}
	for at < end {
		b, err := readBatch(r, at)
		if err != nil {
			return err
		}
		err = checksum.Castagnoli.Verify(r, b.end-int64(b.Size), int64(b.Size), b.Sum)
		if err != nil && !errors.Is(err, checksum.ErrMismatch) {
			return err
		}
		if err != nil || b.first() != next {
			return errDamaged
		}
		sound(b)
		at, next = b.end, b.After.Next
	}
	return nil
}

// readAhead spares two system calls for each of a slow stream's many small batches.
type readAhead struct {
	file io.ReaderAt
	at   int64
	data []byte
}

func (r *readAhead) ReadAt(p []byte, at int64) (int, error) {
	if len(p) > cap(r.data) {
		return r.file.ReadAt(p, at)
	}
	if at < r.at || at+int64(len(p)) > r.at+int64(len(r.data)) {
		n, err := r.file.ReadAt(r.data[:cap(r.data)], at)
		r.at, r.data = at, r.data[:n]
		if n < len(p) {
			return copy(p, r.data), err
		}
	}
	return copy(p, r.data[at-r.at:]), nil
}

// hasBatch reports whether a sound header of events from an offset on lies anywhere in data.
// A header of earlier events does not count, since a power cut can expose the blocks of a removed segment.
func hasBatch(data []byte, from int64) bool {
	magic := order.AppendUint32(nil, batchMagic)
	for i := bytes.Index(data, magic); i >= 0; i = bytes.Index(data, magic) {
		if b, err := readBatch(bytes.NewReader(data), int64(i)); err == nil && b.first() >= from {
			return true
		}
		data = data[i+1:]
	}
	return false
}
