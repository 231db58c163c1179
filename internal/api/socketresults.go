package api

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unsafe"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
)

// A replay gives results far faster than JSON can be decoded, so on the socket they go in blocks.
// A block is a run of results, each of which is one of these kinds and then its parts:
const (
	// plainRow has a value for each column: a length, which is 0 for NULL and else one more than the text's, and the text.
	plainRow = iota
	// newGroup is no result. It has one such value, a [plan.Group] in msgpack, to which the next two kinds belong.
	newGroup
	markedRow
	retraction
)

const (
	// blockBytes is the size at which a block is sent. Its last row may take it up to maxBlockBytes.
	blockBytes    = 64 << 10
	maxBlockBytes = 1 << 30
)

var errBadBlock = errors.New("its results are malformed")

// resultWriter is the [RevisableResults] that a watch on the socket writes to.
type resultWriter struct {
	lineWriter
	block []byte
	// group is the last that was sent.
	group *plan.Group
}

func serveWatch(s Watches) http.HandlerFunc {
	return withRequest(func(ctx context.Context, w http.ResponseWriter, req WatchRequest) {
		out := &resultWriter{lineWriter: newLineWriter(w)}
		out.end(s.Watch(ctx, req, out))
	})
}

func (w *resultWriter) Row(row []*string) error { return w.Result(plan.Result{Row: row}) }
func (w *resultWriter) Warn(warning string)     { _ = w.send(line{Warning: warning}) }
func (w *resultWriter) Flush() error            { return w.send(line{Pause: true}) }

func (w *resultWriter) Result(r plan.Result) error {
	kind := byte(plainRow)
	if sink.IsMarked(r) {
		if err := w.setGroup(r.Group); err != nil {
			return err
		}
		kind = markedRow
	}
	if r.Row == nil {
		kind = retraction
	}
	block := w.block
	block = append(block, kind)
	for _, value := range r.Row {
		block = appendValue(block, value)
	}
	w.block = block
	if len(block) < blockBytes {
		return nil
	}
	return w.send(line{})
}

func (w *resultWriter) setGroup(g *plan.Group) error {
	if g == w.group {
		return nil
	}
	packed, err := wire.Marshal(g)
	w.block, w.group = appendValue(append(w.block, newGroup), new(string(packed))), g
	return err
}

func appendValue(block []byte, value *string) []byte {
	if value == nil {
		return append(block, 0)
	}
	return append(binary.AppendUvarint(block, uint64(len(*value))+1), *value...)
}

// send sends a line with the results so far.
func (w *resultWriter) send(l line) error {
	l.block, l.Size = w.block, len(w.block)
	w.block = w.block[:0]
	return w.sendNow(l)
}

// resultReader gives out the lines of a watch.
type resultReader struct {
	out     Results
	columns int
	group   *plan.Group
	// Each row is made in these, and its texts are parts of the block, so a replay makes no garbage.
	values []*string
	texts  []string
}

func (r *resultReader) take(l line) error {
	if err := r.giveBlock(unsafe.String(unsafe.SliceData(l.block), len(l.block))); err != nil {
		return err
	}
	switch {
	case l.Warning != "":
		r.out.Warn(l.Warning)
	case l.Pause:
		return r.out.Flush()
	case l.Head != nil:
		r.columns = len(l.Head.Columns)
		return r.out.Head(*l.Head)
	case l.Row != nil:
		return fault.New(fault.Failed, "the daemon sends its results in another version's form").Fix(restartRemedy)
	}
	return nil
}

func (r *resultReader) giveBlock(block string) (err error) {
	for block != "" && err == nil {
		block, err = r.giveNext(block[0], block[1:])
	}
	return err
}

func (r *resultReader) giveNext(kind byte, block string) (rest string, err error) {
	var result plan.Result
	switch {
	case kind == newGroup:
		return r.cutGroup(block)
	case kind > retraction || kind != plainRow && r.group == nil:
		return "", errBadBlock
	case kind != plainRow:
		result.Group = r.group
	}
	if kind != retraction {
		result.Row, block, err = r.cutRow(block, r.columns)
	}
	if err != nil {
		return "", err
	}
	if _, forgets := r.out.(RevisableResults); !forgets {
		result.Row = cloneRow(result.Row)
	}
	return block, give(r.out, result)
}

func cloneRow(row plan.Row) plan.Row {
	row = slices.Clone(row)
	for i, value := range row {
		if value != nil {
			row[i] = new(strings.Clone(*value))
		}
	}
	return row
}

func (r *resultReader) cutGroup(block string) (rest string, err error) {
	packed, rest, err := r.cutRow(block, 1)
	if err != nil || packed[0] == nil {
		return "", errBadBlock
	}
	r.group = new(plan.Group)
	return rest, wire.Unmarshal([]byte(*packed[0]), r.group)
}

func (r *resultReader) cutRow(block string, columns int) (row plan.Row, rest string, err error) {
	if len(r.values) < max(columns, 1) {
		r.values, r.texts = make([]*string, max(columns, 1)), make([]string, max(columns, 1))
	}
	row, texts := r.values[:columns:columns], r.texts
	clear(row)
	for i := range row {
		size, n := binary.Uvarint([]byte(block[:min(len(block), binary.MaxVarintLen64)]))
		if n <= 0 || size > uint64(len(block)-n)+1 {
			return nil, "", errBadBlock
		}
		block = block[n:]
		if size > 0 {
			texts[i], block = block[:size-1], block[size-1:]
			row[i] = &texts[i]
		}
	}
	return row, block, nil
}
