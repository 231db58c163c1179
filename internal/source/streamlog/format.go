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

// A segment is a zstd file, so that DuckDB reads it where it lies and `zstd -dc` prints its
// events. The lines of each batch are a frame. All else is in meta frames, which zstd skips:
// a magic number, a length, a body and a CRC-32C. Fixed-width numbers are little-endian.
//
//	segment = meta(segmentHeader) { meta(batchHeader) [frame] }
//
// A log changes its version only with a new segment.
const (
	formatVersion = 1
	segmentMagic  = 0x184D2A5E
	batchMagic    = 0x184D2A5B
	// metaFront is the size of the magic number and the length.
	metaFront = 8
	maxMeta   = wire.MaxFrame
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
	// Arrival is that of the last event, in microseconds. It never goes back.
	Arrival int64
	event.Marks
}

// Tag says how far a named writer has got.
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
	Log     uint64
	Columns []catalog.Column
	Head    Head
	Tags    []Tagging
	// Previous is the size of the segment before.
	Previous int64
	// PreviousEnded is the log's time at that segment's last event. Older logs have none.
	PreviousEnded *time.Duration `msgpack:",omitempty"`
}

// batchHeader describes the batch that follows it. Its body is this and then any taggings, in msgpack.
type batchHeader struct {
	Count int32
	// Size and Sum are of the batch's frame. A batch of no events has none.
	Size, Sum uint32
	After     Head
}

var batchHeaderSize = binary.Size(batchHeader{})

func (h batchHeader) first() int64 { return h.After.Next - int64(h.Count) }

func metaFrame(magic uint32, body []byte) []byte {
	data := append(order.AppendUint32(order.AppendUint32(nil, magic), uint32(len(body)+checksum.Size)), body...)
	return checksum.Castagnoli.Seal(data)
}

// readMeta returns the body of the meta frame at a position, and where that frame ends.
func readMeta(r io.ReaderAt, at int64, magic uint32) (body []byte, end int64, err error) {
	// One read suffices for a batch with no taggings.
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

func (h segmentHeader) encode() ([]byte, error) {
	body, err := wire.Marshal(h)
	return metaFrame(segmentMagic, append(order.AppendUint32(nil, formatVersion), body...)), err
}

func readSegmentHeader(r io.ReaderAt) (h segmentHeader, end int64, err error) {
	body, end, err := readMeta(r, 0, segmentMagic)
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
	return h, end, nil
}

func (h batchHeader) encode(tags []Tagging, frame []byte) ([]byte, error) {
	h.Size, h.Sum = uint32(len(frame)), checksum.Castagnoli.Sum(frame)
	body, err := binary.Append(nil, order, h)
	if err == nil && len(tags) > 0 {
		var packed []byte
		packed, err = wire.Marshal(tags)
		body = append(body, packed...)
	}
	return append(metaFrame(batchMagic, body), frame...), err
}

// storedBatch is a batch in its segment: its header is at start, and its frame ends at end.
type storedBatch struct {
	batchHeader
	tags       []Tagging
	start, end int64
}

func readBatch(r io.ReaderAt, at int64) (b storedBatch, err error) {
	body, end, err := readMeta(r, at, batchMagic)
	if err != nil {
		return b, err
	}
	n, err := binary.Decode(body, order, &b.batchHeader)
	if err == nil && n < len(body) {
		err = wire.Unmarshal(body[n:], &b.tags)
	}
	if err != nil {
		return b, errDamaged
	}
	b.start, b.end = at, end+int64(b.Size)
	return b, nil
}
