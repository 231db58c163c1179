package exchange

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
)

// tailSize is how much of a file's end is read to learn who wrote it last.
const tailSize = 64 << 10

// auditFile is the file that takes entries. Audit.mu guards its writes, but not its syncs.
type auditFile struct {
	*os.File
	size int64
	// torn says that its last line has no end.
	torn bool

	// written counts its entries. Once it has failed, it takes no more.
	written atomic.Int64
	failed  atomic.Bool

	// syncing lets one sync run at a time, since the kernel tells only one of a failure.
	syncing sync.Mutex
	synced  int64
	syncErr error
}

// openAuditFile refuses a log that a newer build has written to, which rotation would destroy.
func openAuditFile(dir string) (*auditFile, error) {
	if _, err := readTail(filepath.Join(dir, olderName)); errors.Is(err, state.ErrNewer) {
		return nil, err
	}
	path := filepath.Join(dir, auditName)
	tail, err := readTail(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err := errors.Join(err, disk.SyncDir(dir)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &auditFile{File: file, size: size, torn: size > 0 && !bytes.HasSuffix(tail, []byte("\n"))}, nil
}

func readTail(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	tail, err := io.ReadAll(io.NewSectionReader(file, max(size-tailSize, 0), tailSize))
	if err != nil {
		return nil, err
	}
	// Damage does not keep it from taking more, and the tail may begin within a line.
	if _, _, err := parseAudit(path, tail); errors.Is(err, state.ErrNewer) {
		return nil, err
	}
	return tail, nil
}

// lineStart begins each entry, and is nowhere else, since JSON escapes quotes in text.
const lineStart = `{"v":`

// parseAudit returns a file's sound entries, and the number that a crash left unfinished. Any
// other bad line is an error, [state.ErrDamaged]. Nothing is added to a newer log, so a
// line that seems newer, and has a sound one after it, is only damaged.
func parseAudit(path string, text []byte) (entries []Entry, torn int, err error) {
	var newer error
	var damaged []int
	for i, line := range bytes.Split(text, []byte("\n")) {
		// So that a line which has lost its end does not take the next with it.
		parts := bytes.Split(bytes.ReplaceAll(line, []byte(lineStart), []byte("\n"+lineStart)), []byte("\n"))
		for j, part := range parts {
			if len(part) == 0 {
				continue
			}
			var e Entry
			switch err := state.DecodeLine(path, part, auditVersion, &e); {
			case err == nil:
				newer, entries = nil, append(entries, e)
			case j == len(parts)-1 && unfinished(part):
				torn++
			default:
				damaged = append(damaged, i+1)
				if errors.Is(err, state.ErrNewer) {
					newer = err
				}
			}
		}
	}
	if newer != nil {
		return nil, 0, errors.Join(fault.From(newer).Fix("Upgrade edged on this machine, or move that file away."), state.ErrNewer)
	}
	return entries, torn, damagedAt(path, slices.Compact(damaged))
}

// unfinished reports whether a bad line is the start of an entry, with any zeros that a power cut left after it.
func unfinished(line []byte) bool {
	line = bytes.TrimRight(line, "\x00")
	if checksum.HasJSONSum(line) {
		return false
	}
	err := json.NewDecoder(bytes.NewReader(line)).Decode(new(json.RawMessage))
	return len(line) == 0 || errors.Is(err, io.ErrUnexpectedEOF)
}

func damagedAt(path string, lines []int) error {
	if len(lines) == 0 {
		return nil
	}
	where := fmt.Sprint("line ", lines[0])
	if len(lines) > 1 {
		where = fmt.Sprintf("%d lines, from line %d to line %d", len(lines), lines[0], lines[len(lines)-1])
	}
	return errors.Join(fault.New(fault.Failed, "%s is damaged at %s", path, where).
		Fix("Check the disk. Then stop edged, keep a copy of the file, and delete the damaged lines from it."), state.ErrDamaged)
}

func (f *auditFile) add(line []byte) error {
	if f.torn {
		line = append([]byte{'\n'}, line...)
	}
	if n, err := f.Write(line); err != nil {
		if n > 0 {
			_ = f.Truncate(f.size) // what stays is passed over as torn
		}
		f.failed.Store(true)
		return err
	}
	f.size, f.torn = f.size+int64(len(line)), false
	f.written.Add(1)
	return nil
}

// sync returns once all its entries are on the disk.
func (f *auditFile) sync() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	// A second sync would succeed, and write nothing of what the first has dropped.
	written := f.written.Load()
	if f.syncErr != nil || f.synced == written {
		return f.syncErr
	}
	f.syncErr = f.Sync()
	if f.syncErr != nil {
		f.failed.Store(true)
		return f.syncErr
	}
	f.synced = written
	return nil
}
