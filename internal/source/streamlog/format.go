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

// A segment is a zstd file, so that DuckDB reads it where it lies. The lines of each
// batch are a frame. All else is in notes: skippable frames that end in a checksum.
const (
	formatVersion = 1

	// The magic numbers of the note that opens a segment, and of those that head its batches.
	openingMagic = 0x184D2A5E
	batchMagic   = 0x184D2A5B
	// A note has its magic number and its length in front.
	noteFront = 8
	maxNote   = wire.MaxFrame
)

var (
	order = binary.LittleEndian

	errBadNote = errors.New("a header fails its check")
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
type Tag struct{ At, Rows int64 }

// Tagging sets a writer's tag, or forgets it.
type Tagging struct {
	Writer string
	Tag    Tag
	Forget bool `msgpack:",omitempty"`
}

// opening is all that a segment needs of those before it, so that they can be removed.
// Its note is the format's version and then this, in msgpack.
type opening struct {
	Log     uint64
	Columns []catalog.Column
	Head    Head
	Tags    []Tagging
	// Previous is the size of the segment before.
	Previous int64
	// PreviousEnded is the log's time at that segment's last event. Older logs have none.
	PreviousEnded *time.Duration `msgpack:",omitempty"`
}

// header describes the batch that follows it. Its note is this and then any taggings, in msgpack.
type header struct {
	Count int32
	// Size and Sum are of the batch's frame. A batch of no events has none.
	Size, Sum uint32
	After     Head
}

var headerSize = binary.Size(header{})

func (h header) first() int64 { return h.After.Next - int64(h.Count) }

func note(magic uint32, body []byte) []byte {
	data := append(order.AppendUint32(order.AppendUint32(nil, magic), uint32(len(body)+checksum.Size)), body...)
	return checksum.Castagnoli.Seal(data)
}

// readNote returns the body of the note at a position, and where the note ends.
func readNote(r io.ReaderAt, at int64, magic uint32) (body []byte, end int64, err error) {
	// One read suffices for a batch with no taggings.
	data := make([]byte, noteFront+headerSize+checksum.Size)
	n, err := r.ReadAt(data, at)
	size := int(min(order.Uint32(data[4:]), maxNote)) + noteFront
	if n == len(data) && size > n && order.Uint32(data) == magic {
		data = make([]byte, size)
		n, err = r.ReadAt(data, at)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	if size < noteFront+checksum.Size || n < size || order.Uint32(data) != magic {
		return nil, 0, errBadNote
	}
	content, whole := checksum.Castagnoli.Open(data[:size])
	if !whole {
		return nil, 0, errBadNote
	}
	return content[noteFront:], at + int64(size), nil
}

func (o opening) encode() ([]byte, error) {
	body, err := wire.Marshal(o)
	return note(openingMagic, append(order.AppendUint32(nil, formatVersion), body...)), err
}

func readOpening(r io.ReaderAt) (o opening, end int64, err error) {
	body, end, err := readNote(r, 0, openingMagic)
	switch {
	case err != nil:
		return o, 0, err
	case len(body) >= 4 && order.Uint32(body) > formatVersion:
		return o, 0, errNewer
	case len(body) < 4 || wire.Unmarshal(body[4:], &o) != nil:
		return o, 0, errBadNote
	}
	return o, end, nil
}

func (h header) encode(tags []Tagging, frame []byte) ([]byte, error) {
	h.Size, h.Sum = uint32(len(frame)), checksum.Castagnoli.Sum(frame)
	body, err := binary.Append(nil, order, h)
	if err == nil && len(tags) > 0 {
		var packed []byte
		packed, err = wire.Marshal(tags)
		body = append(body, packed...)
	}
	return append(note(batchMagic, body), frame...), err
}

// stored is a batch in its segment: its note is at start, and its frame ends at end.
type stored struct {
	header
	tags       []Tagging
	start, end int64
}

func readBatch(r io.ReaderAt, at int64) (b stored, err error) {
	body, end, err := readNote(r, at, batchMagic)
	if err != nil {
		return b, err
	}
	n, err := binary.Decode(body, order, &b.header)
	if err != nil || n < len(body) && wire.Unmarshal(body[n:], &b.tags) != nil {
		return b, errBadNote
	}
	b.start, b.end = at, end+int64(b.Size)
	return b, nil
}
