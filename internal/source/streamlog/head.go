package streamlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/disk"
)

const (
	headName  = "head"
	headMagic = 0x184D2A5D
)

// head is the one note of the head file. It is overwritten after each batch is synced and
// before that is acknowledged, but is not synced then. So after a power cut it may be
// behind the log, and it is never ahead.
type head struct {
	Log uint64
	// The log was durable up to so many bytes of this segment.
	Segment, Size int64
	// Time is the log's, when the machine was at this uptime of this boot.
	Time   time.Duration
	Boot   [16]byte
	Uptime time.Duration
	// Began and Ended are the log's times at that segment's first and last events, and
	// Undated is when it first met segments that have no times.
	Began, Ended, Undated time.Duration
	// Closed says that it was written at a clean stop.
	Closed bool
}

func (h head) reading() clock.Reading { return clock.Reading{Boot: h.Boot, Uptime: h.Uptime} }

// durable returns how many bytes of the last segment may have been acknowledged.
func (h head) durable(last int64) int64 {
	switch {
	case h.Size == unknownSize:
		return unknownSize
	case h.Segment == last:
		return h.Size
	}
	return 0
}

// unknownSize is the size in a head file that is damaged.
const unknownSize = math.MaxInt64

func (l *Log) headPath() string { return filepath.Join(l.dir, headName) }

// readHead returns the zero head if the log has none.
func (l *Log) readHead() (h head, err error) {
	data, err := os.ReadFile(l.headPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return h, err
	}
	// A power cut can leave a new file empty, or with zeros.
	if !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) {
		return h, nil
	}
	body, _, err := readNote(bytes.NewReader(data), 0, headMagic)
	if err == nil {
		_, err = binary.Decode(body, order, &h)
	}
	switch {
	case err != nil:
		return head{Size: unknownSize}, nil
	case h.Log != l.id:
		// Its segments were removed, and this log was begun in their place.
		return head{}, nil
	}
	return h, nil
}

// writeHead records that the last segment is durable as s has it.
func (l *Log) writeHead(s segment, began, ended time.Duration, closed bool) (err error) {
	if l.headFile == nil {
		if l.headFile, err = os.OpenFile(l.headPath(), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	now := l.watch.clock()
	body, err := binary.Append(nil, order, head{
		Log: l.id, Segment: s.number, Size: s.size, Time: l.watch.at(now), Boot: now.Boot, Uptime: now.Uptime,
		Began: began, Ended: ended, Undated: l.undated, Closed: closed,
	})
	if err == nil {
		_, err = l.headFile.WriteAt(note(headMagic, body), 0)
	}
	return err
}

// saveHead writes the head file durably.
func (l *Log) saveHead(closed bool) error {
	if err := l.writeHead(*l.last(), l.began, l.ended, closed); err != nil {
		return l.cannotWrite(err)
	}
	return l.cannotWrite(errors.Join(l.headFile.Sync(), disk.SyncDir(l.dir)))
}
