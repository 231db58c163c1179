// Package checksum seals a record with a CRC-32, so that its reader can tell a whole one
// from one that a power cut tore or a disk damaged. It is no defence against forgery.
//
// A record has one of three forms:
//
//	binary  CONTENT, then the sum in four bytes    [Format.Seal], [Format.Open]
//	line    the sum in hex, a space, then TEXT     [SealLine], [OpenLine]
//	JSON    an object whose last field is "crc"    [SealJSON], [OpenJSON]
//
// All three are stored on people's disks, so none may change.
package checksum

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// Size is the number of bytes that sealing adds to a binary record.
const Size = crc32.Size

// ErrMismatch says that a record is cut short or damaged.
var ErrMismatch = errors.New("the checksum does not match")

// Format is a polynomial, and the byte order in which its sum is stored.
type Format struct {
	table *crc32.Table
	order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
}

var (
	// IEEE is CRC-32, stored big-endian.
	IEEE = Format{crc32.IEEETable, binary.BigEndian}
	// Castagnoli is CRC-32C, stored little-endian like the zstd frames among which it lies.
	Castagnoli = Format{crc32.MakeTable(crc32.Castagnoli), binary.LittleEndian}
)

// Sum returns the checksum of content, for a record that keeps it elsewhere.
func (f Format) Sum(content []byte) uint32 { return crc32.Checksum(content, f.table) }

// Seal appends to content its checksum.
func (f Format) Seal(content []byte) []byte { return f.order.AppendUint32(content, f.Sum(content)) }

// Open returns the content of a sealed record, if it is whole.
func (f Format) Open(record []byte) (content []byte, ok bool) {
	end := len(record) - Size
	if end < 0 || f.Sum(record[:end]) != f.order.Uint32(record[end:]) {
		return nil, false
	}
	return record[:end], true
}

// SealTo is Seal for content that is too large to hold in memory.
func (f Format) SealTo(w io.Writer, content io.Reader) error {
	sum := crc32.New(f.table)
	if _, err := io.Copy(io.MultiWriter(w, sum), content); err != nil {
		return err
	}
	_, err := w.Write(f.order.AppendUint32(nil, sum.Sum32()))
	return err
}

// OpenAt is Open for a record that is too large to hold in memory. Its error is
// [ErrMismatch], or the reader's own.
func (f Format) OpenAt(record io.ReaderAt, size int64) (content *io.SectionReader, err error) {
	end := size - Size
	if end < 0 {
		return nil, ErrMismatch
	}
	var stored [Size]byte
	if _, err := record.ReadAt(stored[:], end); err != nil {
		return nil, mismatchIfShort(err)
	}
	if err := f.Verify(record, 0, end, f.order.Uint32(stored[:])); err != nil {
		return nil, err
	}
	return io.NewSectionReader(record, 0, end), nil
}

// Verify checks that the size bytes at an offset have the sum. Its error is
// [ErrMismatch], or the reader's own.
func (f Format) Verify(r io.ReaderAt, offset, size int64, want uint32) error {
	sum := crc32.New(f.table)
	if _, err := io.CopyN(sum, io.NewSectionReader(r, offset, size), size); err != nil {
		return mismatchIfShort(err)
	}
	if sum.Sum32() != want {
		return ErrMismatch
	}
	return nil
}

func mismatchIfShort(err error) error {
	if errors.Is(err, io.EOF) {
		return ErrMismatch
	}
	return err
}
