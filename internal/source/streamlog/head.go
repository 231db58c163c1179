package streamlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/clock"
)

const (
	headMagic = 0x184D2A5D
	// unknownSize is the size in a head file that is damaged.
	unknownSize = math.MaxInt64
)

// headRecord is the body of the head file's one meta frame, with its fields in this order.
type headRecord struct {
	Log uint64
	// The log was durable up to so many bytes of this segment.
	Segment, Size int64
	// Time is the log's, when the machine was at this uptime of this boot.
	Time   time.Duration
	Boot   [16]byte
	Uptime time.Duration
	Times  segmentTimes
	// Closed says that it was written at a clean stop.
	Closed bool
}

func (h headRecord) reading() clock.Reading { return clock.Reading{Boot: h.Boot, Uptime: h.Uptime} }

// durable returns how many bytes of the last segment may have been acknowledged.
func (h headRecord) durable(last int64) int64 {
	switch {
	case h.Size == unknownSize:
		return unknownSize
	case h.Segment == last:
		return h.Size
	}
	return 0
}

// headFile is overwritten after each batch is synced and before that is acknowledged, but
// is not synced then. So after a power cut it may be behind the log, and it is never ahead.
// If it is missing or damaged no event is lost, though they may be kept longer.
type headFile struct {
	dir directory
	// file is nil until it is first written.
	file *os.File
}

// read returns the zero record if the log has none.
func (f *headFile) read(log uint64) (headRecord, error) {
	data, err := os.ReadFile(f.dir.head())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return headRecord{}, err
	}
	// A power cut can leave a new file empty, or with zeros.
	if !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) {
		return headRecord{}, nil
	}
	var h headRecord
	body, _, err := readMeta(bytes.NewReader(data), 0, headMagic)
	if err == nil {
		_, err = binary.Decode(body, order, &h)
	}
	switch {
	case err != nil:
		return headRecord{Size: unknownSize}, nil
	case h.Log != log:
		// Its segments were removed, and this log was begun in their place.
		return headRecord{}, nil
	}
	return h, nil
}

func (f *headFile) write(h headRecord) error {
	if f.file == nil {
		file, err := os.OpenFile(f.dir.head(), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		f.file = file
	}
	body, err := binary.Append(nil, order, h)
	if err != nil {
		return err
	}
	_, err = f.file.WriteAt(metaFrame(headMagic, body), 0)
	return err
}

func (f *headFile) sync() error { return errors.Join(f.file.Sync(), f.dir.sync()) }

func (f *headFile) close() {
	f.file.Close() // what must last is synced, and a nil file only gives an error
	f.file = nil
}
