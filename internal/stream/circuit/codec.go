package circuit

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
)

var errDamaged = errors.New("the stored state of a window is not as it was written")

func appendInts(buf []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		buf = binary.AppendVarint(buf, n)
	}
	return buf
}

func appendBytes[T []byte | string](buf []byte, text T) []byte {
	return append(appendInts(buf, int64(len(text))), text...)
}

// reader reads what those have written. After an error it gives zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) more() bool { return len(r.data) > 0 }

func (r *reader) int() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.data, r.err = nil, errDamaged
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *reader) text() string {
	size := r.int()
	if size < 0 || size > int64(len(r.data)) {
		r.data, r.err = nil, errDamaged
		return ""
	}
	text := string(r.data[:size])
	r.data = r.data[size:]
	return text
}

// decoder gathers encoded rows, so that all their texts are parts of one string.
type decoder struct {
	vector.Changes
	encoded strings.Builder
}

// add takes so many rows, one after the other.
func (d *decoder) add(rows []byte, count int, at, diff int64) {
	d.encoded.Grow(len(rows))
	d.encoded.Write(rows)
	for range count {
		d.At, d.Diff = append(d.At, at), append(d.Diff, diff)
	}
}

func (d *decoder) decode() (vector.Changes, error) {
	rest, whole := d.encoded.String(), true
	for ; d.Rows < len(d.At) && whole; d.Rows++ {
		rest, whole = vector.AddValues(d.Columns, rest)
	}
	if !whole || rest != "" {
		return vector.Changes{}, errDamaged
	}
	return d.Changes, nil
}
