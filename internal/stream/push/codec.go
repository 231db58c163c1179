package push

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// A parcel's reports are encoded as the length of their list, that list in msgpack, and the rows of each in turn.
const (
	// maxRows is the most bytes that the rows of one report may take, and maxParcel the most that a parcel's reports do.
	maxRows   = 32 << 20
	maxParcel = maxRows + 2*wire.MaxFrame
	// Less than minCompressed is not worth it.
	minCompressed = 512
	// compressWindow lets the rows of equal feeds that are merged apart cost little more than one copy.
	compressWindow = 256 << 10
)

var errMalformed = errors.New("a report is malformed")

// Only a wrong option makes either constructor fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(compressWindow), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxParcel))
		return d
	})
)

// encodeReports joins some reports and their encoded rows.
func encodeReports(reports []*report, rows []byte) (data []byte, compressed bool, err error) {
	list, err := wire.Marshal(reports)
	if err != nil {
		return nil, false, err
	}
	data = slices.Concat(binary.AppendUvarint(nil, uint64(len(list))), list, rows)
	if len(data) >= minCompressed {
		if less := compressor().EncodeAll(data, nil); len(less) < len(data) {
			return less, true, nil
		}
	}
	return data, false, nil
}

// decodeReports is the reverse, for bytes that are not trusted. It returns each report's encoded rows.
func decodeReports(data []byte, compressed bool) (reports []report, rows [][]byte, err error) {
	if compressed {
		data, err = decompressor().DecodeAll(data, nil)
		if err != nil {
			return nil, nil, errMalformed
		}
	}
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) || wire.Unmarshal(data[n:n+int(size)], &reports) != nil {
		return nil, nil, errMalformed
	}
	data = data[n+int(size):]
	for i := range reports {
		r := &reports[i]
		if r.Size < 0 || r.Size > len(data) || min(r.Events, r.Late, r.Lost, r.Failed) < 0 || r.Size > 0 && (!r.Charged || r.Idle) {
			return nil, nil, errMalformed
		}
		rows, data = append(rows, data[:r.Size]), data[r.Size:]
	}
	if len(data) > 0 {
		return nil, nil, errMalformed
	}
	return reports, rows, nil
}

// decodeRows returns those of a feed, once it has checked what the home's operators take on trust.
func decodeRows(f *form, data []byte) (vector.Changes, error) {
	c, err := vector.DecodeChanges(f.types(), data)
	if err != nil {
		return c, errMalformed
	}
	isSound := !slices.ContainsFunc(c.Diff, func(diff int64) bool { return diff != 1 && diff != -1 }) && areTimes(c.At)
	var own []vector.Vector
	if f.digest.bare {
		own = c.Columns[len(f.feed.Columns):]
	} else {
		extra := c.Columns[f.feed.Extra():f.feed.Payload()]
		own = slices.Concat(c.Columns[:plan.ByColumn], extra)
		isSound = isSound && !slices.ContainsFunc(c.Columns[plan.CountColumn].Ints, func(n int64) bool { return n < 1 }) &&
			!slices.ContainsFunc(extra, func(v vector.Vector) bool { return !areTimes(v.Ints) })
	}
	if !isSound || slices.ContainsFunc(own, func(v vector.Vector) bool { return slices.Contains(v.Nulls, true) }) {
		return vector.Changes{}, errMalformed
	}
	return c, nil
}

func areTimes(times []int64) bool {
	return !slices.ContainsFunc(times, func(t int64) bool { return t <= plan.Dawn || t >= plan.Never })
}
