package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// Kind is what an entry tells.
type Kind string

// The kinds of entry.
const (
	// Made says that the unit Name has its whole output, in the temporary file Detail or already in its place.
	Made Kind = "made"
	// Cut says that the file Name was cut into chunks while it had the size and time in Detail.
	Cut Kind = "cut"
)

// Entry is a line of the log: its kind, a detail with no space, and a name in Go's quotes, which keep any byte.
type Entry struct {
	Kind         Kind
	Detail, Name string
}

// Read calls each with a job's entries. It passes over a line that a power cut
// has torn, since nothing is done on an entry's word until it is on the disk.
func (d Dir) Read(id string, each func(Entry)) error {
	f, err := os.Open(d.path(id, logName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if fields := strings.SplitN(lines.Text(), " ", 3); len(fields) == 3 {
			if name, err := strconv.Unquote(fields[2]); err == nil {
				each(Entry{Kind(fields[0]), fields[1], name})
			}
		}
	}
	return lines.Err()
}

// maxLine allows for the zeros that a power cut can leave in place of a batch of entries.
const maxLine = 16 << 20

// Append adds entries to a saved job's log, and returns once they are on the disk.
func (d Dir) Append(id string, entries ...Entry) error {
	f, err := os.OpenFile(d.path(id, logName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The last line may be torn, and must not take the first of these with it.
	text := []byte("\n")
	for _, e := range entries {
		text = fmt.Appendf(text, "%s %s %q\n", e.Kind, e.Detail, e.Name)
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Sync(), f.Close())
}
