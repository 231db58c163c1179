// Package wire frames control messages: a four-byte big-endian length, then one
// msgpack value. It is the only place that decodes msgpack, because the decoder
// trusts declared lengths and depth, and dies of them past any recover.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
)

// The limits of one message.
const (
	MaxFrame  = 4 << 20  // encoded bytes
	MaxDepth  = 64       // nested arrays and maps
	MaxMemory = 32 << 20 // estimated bytes of the decoded value
)

const headerSize = 4

// The ways in which a message is refused. Test for them with errors.Is.
var (
	ErrTooLarge  = errors.New("message is too large")
	ErrTooDeep   = errors.New("message is nested too deeply")
	ErrMalformed = errors.New("message is malformed")
)

// Marshal encodes v, without a length.
func Marshal(v any) ([]byte, error) { return encode(v, 0) }

// Write sends v as one frame, in one call of w.Write.
func Write(w io.Writer, v any) error {
	frame, err := encode(v, headerSize)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	_, err = w.Write(frame)
	return err
}

func encode(v any, reserve int) ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, reserve, 256))
	enc := msgpack.NewEncoder(buf)
	enc.UseCompactInts(true)
	if err := enc.Encode(v); err != nil {
		return nil, fmt.Errorf("encode %T: %w", v, err)
	}
	if n := buf.Len() - reserve; n > MaxFrame {
		return nil, tooLarge(uint64(n), MaxFrame)
	}
	return buf.Bytes(), nil
}

// Read decodes one frame into the pointer v, and reads not a byte past it. It
// returns io.EOF only if r ends before the frame begins.
func Read(r io.Reader, v any) error { return ReadMax(r, v, MaxFrame) }

// ReadMax is Read with a lower cap on the frame, for senders not yet trusted.
func ReadMax(r io.Reader, v any, limit int) error {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	limit = min(limit, MaxFrame)
	declared := binary.BigEndian.Uint32(header[:])
	if uint64(declared) > uint64(limit) {
		return tooLarge(uint64(declared), limit)
	}
	// The buffer grows as bytes arrive, so a bare header cannot reserve megabytes.
	size := int(declared)
	body := make([]byte, min(size, 32<<10))
	got := 0
	for {
		_, err := io.ReadFull(r, body[got:])
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		got = len(body)
		if got == size {
			return Unmarshal(body, v)
		}
		body = append(body, make([]byte, min(size-got, 3*got))...)
	}
}

// Unmarshal decodes data, which must be exactly one value, into the pointer v.
// The result shares no memory with data. Unknown fields are skipped.
func Unmarshal(data []byte, v any) (err error) {
	if len(data) > MaxFrame {
		return tooLarge(uint64(len(data)), MaxFrame)
	}
	if err := check(data, v); err != nil {
		return err
	}
	// The decoder panics on some well-formed input, such as an array for a map's key.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v", ErrMalformed, p)
		}
	}()
	if err := msgpack.Unmarshal(data, v); err != nil {
		// Not wrapped: the decoder's io.EOF must never pass for the end of a stream.
		return fmt.Errorf("%w: %s", ErrMalformed, err.Error())
	}
	return nil
}

func tooLarge(size uint64, limit int) error {
	return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limit)
}
