package streamlog

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/catalog"
)

// A segment is written as a journal, and is sealed as a Parquet file once it is full. What describes the
// events is in meta frames: a magic number, a length, a body and a CRC-32C. Fixed-width numbers are little-endian.
//
//	journal = meta(segmentHeader) { meta(batchHeader) taggings chunks }
//	sealed  = "PAR1" meta(segmentHeader) { pages meta(places) } meta(contents) position footer
//
// A log changes its version only with a new segment.
const (
	formatVersion = 2
	segmentMagic  = 0x184D2A5E
	batchMagic    = 0x184D2A5B
	placesMagic   = 0x184D2A5A
	contentsMagic = 0x184D2A59
	// metaFront is the size of the magic number and the length.
	metaFront = 8
	maxMeta   = 16 << 20
)

var (
	order = binary.LittleEndian

	errDamaged = errors.New("a frame fails its check")
	errNewer   = errors.New("a newer format")
)

// Head is where a log ends.
type Head struct {
	// Next is the offset of the next event.
	Next int64
	// Arrival is that of the last event, in microseconds.
	Arrival int64
	event.Marks
	// Latest is the greatest time of any event so far, or event.NoTime if that is unknown. A time
	// that was early counts as its arrival, so that one wrong date does not stand for ever.
	Latest int64
}

// Tag says how far a named writer has got. Version 1 stored At and Rows, and version 2 stores Data.
type Tag struct {
	At, Rows int64
	Data     []byte `msgpack:",omitempty"`
}

// Tagging sets a writer's tag, or forgets it.
type Tagging struct {
	Writer string
	Tag    Tag
	Forget bool `msgpack:",omitempty"`
}

// segmentHeader is all that a segment needs of those before it, so that they can be removed.
// Its body is the format's version and then this, in msgpack.
type segmentHeader struct {
	version uint32

	Log     uint64
	Columns []catalog.Column
	// Time names the column that holds the events' time.
	Time string `msgpack:",omitempty"`
	Head Head
	// Carried is the size of a journal's first batch, which has the tags of the segments before, or 0.
	// Version 1 has those in Tags.
	Carried int64     `msgpack:",omitempty"`
	Tags    []Tagging `msgpack:",omitempty"`
	// Previous is the size of the journal before.
	Previous int64
	// PreviousEnded is the log's time at that segment's last event. Older logs have none.
	PreviousEnded *time.Duration `msgpack:",omitempty"`
}

func metaFrame(magic uint32, body []byte) []byte {
	data := append(order.AppendUint32(order.AppendUint32(nil, magic), uint32(len(body)+checksum.Size)), body...)
	return checksum.Castagnoli.Seal(data)
}

// readMeta returns the body of the meta frame at a position, and where that frame ends.
func readMeta(r io.ReaderAt, at int64, magic uint32) (body []byte, end int64, err error) {
	// One read suffices for a batch's header.
	data := make([]byte, metaFront+batchHeaderSize+checksum.Size)
	n, err := r.ReadAt(data, at)
	size := int(min(order.Uint32(data[4:]), maxMeta)) + metaFront
	if n == len(data) && size > n && order.Uint32(data) == magic {
		data = make([]byte, size)
		n, err = r.ReadAt(data, at)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	if size < metaFront+checksum.Size || n < size || order.Uint32(data) != magic {
		return nil, 0, errDamaged
	}
	content, whole := checksum.Castagnoli.Open(data[:size])
	if !whole {
		return nil, 0, errDamaged
	}
	return content[metaFront:], at + int64(size), nil
}

// readFull fills data from a position. A file that ends too soon is damaged.
func readFull(r io.ReaderAt, data []byte, at int64) error {
	n, err := r.ReadAt(data, at)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return errDamaged
	}
	return err
}

// readSummed is readFull for bytes that have a checksum elsewhere.
func readSummed(r io.ReaderAt, data []byte, at int64, sum uint32) error {
	err := readFull(r, data, at)
	if err == nil && checksum.Castagnoli.Sum(data) != sum {
		return errDamaged
	}
	return err
}

func (h segmentHeader) encode() ([]byte, error) {
	body, err := wire.Marshal(h)
	return metaFrame(segmentMagic, append(order.AppendUint32(nil, h.version), body...)), err
}

func readSegmentHeader(r io.ReaderAt, at int64) (h segmentHeader, end int64, err error) {
	body, end, err := readMeta(r, at, segmentMagic)
	switch {
	case err != nil:
		return h, 0, err
	case len(body) >= 4 && order.Uint32(body) > formatVersion:
		return h, 0, errNewer
	case len(body) < 4:
		return h, 0, errDamaged
	}
	if err := wire.Unmarshal(body[4:], &h); err != nil {
		return h, 0, errDamaged
	}
	h.version = order.Uint32(body)
	if h.version < formatVersion {
		h.Head.Latest = event.NoTime
	}
	return h, end, nil
}

// cursor reads numbers and byte strings. After the first that is not there it gives zeros, and is bad.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) number() int64 {
	n, size := binary.Varint(c.rest)
	if size <= 0 {
		c.rest, c.bad = nil, true
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

func (c *cursor) bytes() []byte {
	size := c.number()
	if size < 0 || size > int64(len(c.rest)) {
		c.rest, c.bad = nil, true
		return nil
	}
	data := c.rest[:size:size]
	c.rest = c.rest[size:]
	return data
}

func appendNumbers(out []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		out = binary.AppendVarint(out, n)
	}
	return out
}

func appendBytes(out, data []byte) []byte {
	return append(binary.AppendVarint(out, int64(len(data))), data...)
}
