package exchange

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	auditName = "audit.jsonl"
	olderName = "audit.1.jsonl"
	// auditSize is the length at which the file replaces the older one, so the last 30,000 or so entries are kept.
	auditSize = 8 << 20
	// An entry is with the kernel before its data leaves. Its sync runs beside the transfer,
	// at once unless another began within syncEvery, which spares the flash. A power cut can
	// lose the entries of that time.
	syncEvery = 250 * time.Millisecond
)

// Audit is a node's audit log: a line of JSON for each entry. It is safe for concurrent use.
type Audit struct {
	dir   string
	limit int64
	// inTurn runs each use of the files.
	inTurn func(use func() error) error

	mu       sync.Mutex
	file     *auditFile
	syncing  *time.Timer
	lastSync time.Time
	// mustSync says that a write or a sync has failed. Until a sync succeeds, each entry waits for its own.
	mustSync bool
	closed   bool
}

// NewAudit returns the log in a folder. It makes no file until it has an entry.
func NewAudit(dir string) *Audit {
	return &Audit{dir: dir, limit: auditSize, inTurn: func(use func() error) error { return use() }}
}

func (a *Audit) record(e Entry) error {
	line, err := state.EncodeLine(e)
	if err != nil {
		return err
	}
	return a.inTurn(func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.add(line)
	})
}

func (a *Audit) add(line []byte) error {
	if a.closed {
		return fs.ErrClosed
	}
	if err := a.openWithRoom(); err != nil {
		return err
	}
	if err := a.file.add(line); err != nil {
		return err
	}
	if a.mustSync {
		err := a.file.sync()
		a.mustSync = err != nil
		return err
	}
	if a.syncing == nil {
		a.syncing = time.AfterFunc(syncEvery-time.Since(a.lastSync), a.sync)
	}
	return nil
}

// openWithRoom leaves a.file open, sound and below its limit.
func (a *Audit) openWithRoom() error {
	if a.file != nil && a.file.failed.Load() {
		_ = a.close() // the next sync tells whether the disk has recovered
		a.mustSync = true
	}
	for {
		if a.file == nil {
			file, err := openAuditFile(a.dir)
			if err != nil {
				return err
			}
			a.file = file
		}
		if a.file.size < a.limit {
			return nil
		}
		if err := errors.Join(a.close(), os.Rename(filepath.Join(a.dir, auditName), filepath.Join(a.dir, olderName))); err != nil {
			return err
		}
	}
}

func (a *Audit) sync() {
	a.mu.Lock()
	file := a.file
	a.syncing, a.lastSync = nil, time.Now()
	a.mu.Unlock()
	// Unlocked, so that no query waits on the disk.
	if file != nil {
		_ = file.sync() // the next entry finds that the file has failed
	}
}

func (a *Audit) close() error {
	if a.syncing != nil {
		a.syncing.Stop()
	}
	file := a.file
	a.file, a.syncing = nil, nil
	if file == nil {
		return nil
	}
	err := errors.Join(file.sync(), file.Close())
	a.mustSync = a.mustSync || err != nil
	return err
}

// Close writes the log to disk. The door sends no labelled data after it.
func (a *Audit) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	return disk.CannotWrite(filepath.Join(a.dir, auditName), a.close())
}

// Entries returns the log, oldest first, and the number of lines that a crash tore. With
// [state.ErrDamaged], it still returns the sound entries.
func (a *Audit) Entries() (entries []Entry, torn int, err error) {
	paths := [2]string{filepath.Join(a.dir, olderName), filepath.Join(a.dir, auditName)}
	var texts [2][]byte
	read := func() (err error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		for i, path := range paths {
			texts[i], err = os.ReadFile(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return disk.CannotRead(path, err)
			}
		}
		return nil
	}
	// No turn can be taken on a read-only disk, and none is needed.
	err = a.inTurn(read)
	if disk.Failed(err) {
		err = read()
	}
	if err != nil {
		return nil, 0, err
	}
	var damage error
	for i, path := range paths {
		sound, unsound, err := parseAudit(path, texts[i])
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return nil, 0, fault.From(err)
		}
		entries, torn, damage = append(entries, sound...), torn+unsound, cmp.Or(damage, err)
	}
	return entries, torn, damage
}
