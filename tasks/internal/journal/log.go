package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/base/disk"
)

// Kind is what an entry tells.
type Kind string

// The kinds of entry.
const (
	// Made says that the output Name is whole, in a temporary file or already in its place: see [Entry.Output].
	Made Kind = "made"
	// Cut says that the file Name was cut into chunks while it had the size and time in Detail.
	// Only a log whose outputs have no stamps has it.
	Cut Kind = "cut"
)

// Entry is a line of the log: a CRC-32 of the rest, its kind, a detail with no space, and
// a name in Go's quotes, which keep any byte. The log has the version of its job's record.
type Entry struct {
	Kind         Kind
	Detail, Name string
}

// MadeEntry returns the entry for an output in a temporary file, whose input had a stamp.
func MadeEntry(name, temp, stamp string) Entry { return Entry{Made, temp + ":" + stamp, name} }

// Output returns what [MadeEntry] was given. The first logs have no stamps.
func (e Entry) Output() (temp, stamp string) {
	temp, stamp, _ = strings.Cut(e.Detail, ":")
	return temp, stamp
}

func (e Entry) line() string {
	return checksum.SealLine(fmt.Sprintf("%s %s %q", e.Kind, e.Detail, e.Name)) + "\n"
}

func parseEntry(line string) (Entry, bool) {
	text, whole := checksum.OpenLine(line)
	fields := strings.SplitN(text, " ", 3)
	if !whole || len(fields) < 3 {
		return Entry{}, false
	}
	name, err := strconv.Unquote(fields[2])
	return Entry{Kind(fields[0]), fields[1], name}, err == nil
}

// Read calls each with a job's entries. It passes over a line that is torn or
// damaged, whose unit then counts as not yet done.
func (d Dir) Read(id string, each func(Entry)) error {
	f, err := os.Open(d.path(id, logName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return disk.CannotRead(d.path(id, logName), err)
	}
	defer f.Close()
	// A longer line is the zeros that a power cut can leave, and comes in parts that each fail the check.
	for lines := bufio.NewReaderSize(f, maxLine); ; {
		line, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return disk.CannotRead(f.Name(), err)
		}
		if e, ok := parseEntry(string(line)); ok {
			each(e)
		}
	}
}

// maxLine is far above the longest path with each of its bytes escaped.
const maxLine = 256 << 10

// Append adds entries to a saved job's log, and returns once they and all before
// them are on the disk. After an error the log has none of them.
func (d Dir) Append(id string, entries ...Entry) error {
	path := d.path(id, logName)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return disk.CannotWrite(path, err)
	}
	defer f.Close() // the sync has told of any failure
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil && size == 0 {
		err = disk.SyncDir(d.path(id, ""))
	}
	if err != nil {
		return disk.CannotWrite(path, err)
	}
	// The last line may be torn, and must not take the first of these with it.
	text := []byte("\n")
	for _, e := range entries {
		text = append(text, e.line()...)
	}
	if len(entries) > 0 {
		_, err = f.Write(text)
	}
	if err = errors.Join(err, f.Sync()); err != nil {
		// Or they would be acted on, and then be lost to a power cut.
		_ = f.Truncate(size)
	}
	return disk.CannotWrite(path, err)
}
