package operator

import (
	"encoding/binary"

	"github.com/edged/edged/internal/base/fault"
)

var errDamaged = fault.New(fault.Failed, "an operator's state is malformed")

// reader takes apart a stored value. Once it has met a flaw, it gives zeros.
type reader struct {
	rest   string
	flawed bool
}

func newReader(data []byte) *reader { return &reader{rest: string(data)} }

func (r *reader) require(sound bool) {
	if !sound {
		r.rest, r.flawed = "", true
	}
}

// end returns an error unless all was sound, and has been read.
func (r *reader) end() error {
	if r.flawed || r.rest != "" {
		return errDamaged
	}
	return nil
}

func (r *reader) uint() uint64 {
	value, n := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	r.rest = r.rest[max(n, 0):]
	r.require(n > 0)
	return value
}

func (r *reader) int() int64 {
	zigzag := r.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// count returns a number that is at most a limit.
func (r *reader) count(most int) int {
	n := r.uint()
	if n > uint64(most) {
		r.require(false)
		return 0
	}
	return int(n)
}

func (r *reader) take(n int) (taken string) {
	r.require(n <= len(r.rest))
	if !r.flawed {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

func (r *reader) word() uint64 {
	var b [8]byte
	copy(b[:], r.take(len(b)))
	return binary.LittleEndian.Uint64(b[:])
}

func (r *reader) text() string { return r.take(r.count(len(r.rest))) }

func appendText(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}
