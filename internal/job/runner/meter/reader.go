package meter

import (
	"encoding/binary"
	"fmt"
)

// reader reads WebAssembly's binary format. After the first error it gives
// zeros, and all the readers of one module share that error.
type reader struct {
	rest []byte
	err  *error
}

func (r *reader) failf(format string, args ...any) {
	if *r.err == nil {
		*r.err = fmt.Errorf(format, args...)
	}
	r.rest = nil
}

func (r *reader) damaged() { r.failf("it is damaged or cut short") }

func (r *reader) more() bool { return len(r.rest) > 0 && *r.err == nil }

// since returns what has been read since rest was the given slice.
func (r *reader) since(rest []byte) []byte { return rest[:len(rest)-len(r.rest)] }

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.damaged()
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint() uint32 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || n > binary.MaxVarintLen32 || v>>32 != 0 {
		r.damaged()
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(v)
}

// skip passes over n integers, signed or not.
func (r *reader) skip(n int) {
	for range n {
		for r.byte() >= 0x80 {
			continue
		}
	}
}

// count reads a vector's length. Each item takes a byte or more.
func (r *reader) count() int {
	n := r.uint()
	if uint64(n) > uint64(len(r.rest)) {
		r.damaged()
		return 0
	}
	return int(n)
}

func (r *reader) bytes() []byte { return r.take(r.count()) }

// valueType passes over a type of one byte, which all of WebAssembly 2.0's are.
func (r *reader) valueType() {
	if t := r.byte(); t != 0x6f && t != 0x70 && (t < 0x7b || t > 0x7f) {
		r.failf("it uses a type (%#x) that WebAssembly 2.0 lacks", t)
	}
}

func appendUint(b []byte, v uint32) []byte { return binary.AppendUvarint(b, uint64(v)) }

func appendBytes(b, item []byte) []byte { return append(appendUint(b, uint32(len(item))), item...) }
