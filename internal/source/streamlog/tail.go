package streamlog

import (
	"errors"
	"io"
	"os"

	"github.com/edged/edged/internal/base/disk"
)

// tornSearch is how far past a bad batch a sound one is looked for.
const tornSearch = 64 << 20

// tail is the file of the last segment, the only one that grows.
type tail struct {
	dir  directory
	file *os.File
	// size is where its last whole batch ends.
	size int64
	// torn says that it may have part of a failed write after that.
	torn bool
	// stray, unless it is 0, is a segment that failed to begin and may be there all the same.
	stray int64
}

// recover opens a segment, gives each whole batch to found, and cuts off a torn one.
// Only what is past its durable bytes can be a torn write.
func (t *tail) recover(s segment, durable int64, found func(storedBatch)) error {
	file, err := os.OpenFile(t.dir.segment(s.number, s.suffix()), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	t.file, t.size = file, s.start
	next := s.before.Next
	err = readBatches(file, s.version, s.start, s.size, next, func(b storedBatch) error {
		t.size, next = b.end, b.After.Next
		found(b)
		return nil
	})
	switch {
	case errors.Is(err, errDamaged) && t.size >= durable:
		return t.truncateTorn(s, next)
	case err != nil:
		return err
	case t.size < durable && durable != unknownSize:
		return errDamaged
	}
	// A batch or a segment that a killed process wrote may not be on the disk yet.
	return errors.Join(file.Sync(), t.dir.sync())
}

// truncateTorn removes the bad batch that should have had the offset next. Each batch is synced
// before another is written, so one that has another after it was whole once, and was acknowledged.
func (t *tail) truncateTorn(s segment, next int64) error {
	rest, err := io.ReadAll(io.NewSectionReader(t.file, t.size+1, min(s.size-t.size, tornSearch)))
	if err != nil {
		return err
	}
	if hasBatch(rest, s.version, next) {
		return errDamaged
	}
	return errors.Join(t.file.Truncate(t.size), t.file.Sync())
}

// append writes and syncs a batch, and then calls commit. If any of that fails, the batch is taken back.
func (t *tail) append(data []byte, commit func() error) error {
	if err := t.repair(); err != nil {
		return err
	}
	_, err := t.file.WriteAt(data, t.size)
	if err == nil {
		err = t.file.Sync()
	}
	if err == nil {
		err = commit()
	}
	if err != nil {
		t.torn = true
		_ = t.repair() // the next write tries again
		return err
	}
	t.size += int64(len(data))
	return nil
}

// begin makes a segment that has no events yet, and moves on to it.
func (t *tail) begin(number int64, header []byte) error {
	if err := t.repair(); err != nil {
		return err
	}
	if err := t.dir.markVersion(); err != nil {
		return err
	}
	var file *os.File
	err := disk.Replace(t.dir.segment(number, journalSuffix), header)
	if err == nil {
		file, err = os.OpenFile(t.dir.segment(number, journalSuffix), os.O_RDWR, 0)
	}
	if err != nil {
		// Left there, it would hide all that the last segment gets from now on.
		t.stray = number
		_ = t.repair() // the next write tries again
		return err
	}
	t.close()
	t.file, t.size = file, int64(len(header))
	return nil
}

// repair removes what a failed write has left.
func (t *tail) repair() error {
	if t.stray != 0 {
		if err := t.dir.remove(t.stray); err != nil {
			return err
		}
		if err := t.dir.sync(); err != nil {
			return err
		}
		t.stray = 0
	}
	if t.torn {
		if err := t.file.Truncate(t.size); err != nil {
			return err
		}
		if err := t.file.Sync(); err != nil {
			return err
		}
		t.torn = false
	}
	return nil
}

func (t *tail) isOpen() bool { return t.file != nil }

func (t *tail) close() {
	t.file.Close() // all that was written is synced, and a nil file only gives an error
	t.file = nil
}
