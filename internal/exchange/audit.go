package exchange

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/edged/edged/privacy"
)

const (
	auditVersion = 1
	auditName    = "audit.jsonl"
	olderName    = "audit.1.jsonl"
	// auditSize is the length at which the file replaces the older one.
	auditSize = 8 << 20
	// syncAfter batches the writes to flash, and keeps them off a query's path.
	// An entry is with the kernel before its data leaves, so only a power cut
	// within this time can lose it.
	syncAfter = time.Second
)

// Entry records labelled data that was sent, or refused.
type Entry struct {
	Version   int            `json:"v"`
	Time      time.Time      `json:"time"`
	Query     string         `json:"query"`
	To        string         `json:"to"`
	Requester string         `json:"requester"`
	Tables    []string       `json:"tables"`
	Level     privacy.Level  `json:"level"`
	Allow     []privacy.List `json:"allow,omitempty"`
	Released  bool           `json:"released,omitempty"`
	What      string         `json:"what,omitempty"`
	Rows      int64          `json:"rows"`
	Bytes     int64          `json:"bytes"`
	Allowed   bool           `json:"allowed"`
	Reason    string         `json:"reason,omitempty"`
}

func newEntry(pass Pass, to string, mark Mark) Entry {
	return Entry{
		Version: auditVersion, Time: time.Now().UTC(), Query: pass.ticket.ID, To: to, Requester: pass.ticket.Requester,
		Tables: mark.Tables, Level: mark.Label.Level, Allow: mark.Label.Allow, Released: mark.Released,
	}
}

// Audit is a node's audit log: a line of JSON for each entry. It is safe for concurrent use.
type Audit struct {
	dir   string
	limit int64
	// inTurn runs each use of the files.
	inTurn func(use func() error) error

	mu      sync.Mutex
	file    *os.File
	size    int64
	syncing *time.Timer
	closed  bool
}

// NewAudit returns the log in a folder. It makes no file until it has an entry.
func NewAudit(dir string) *Audit {
	return &Audit{dir: dir, limit: auditSize, inTurn: func(use func() error) error { return use() }}
}

func (a *Audit) record(e Entry) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return a.inTurn(func() error { return a.add(line) })
}

func (a *Audit) add(line []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return fs.ErrClosed
	}
	if a.file != nil && a.size >= a.limit {
		if err := errors.Join(a.close(), os.Rename(filepath.Join(a.dir, auditName), filepath.Join(a.dir, olderName))); err != nil {
			return err
		}
	}
	if a.file == nil {
		if err := a.open(); err != nil {
			return err
		}
		// The last line may be torn, and must not take this one with it.
		if a.size > 0 {
			line = append([]byte{'\n'}, line...)
		}
	}
	n, err := a.file.Write(append(line, '\n'))
	if a.size += int64(n); err != nil {
		return errors.Join(err, a.close())
	}
	if a.syncing == nil {
		a.syncing = time.AfterFunc(syncAfter, a.sync)
	}
	return nil
}

func (a *Audit) open() error {
	file, err := os.OpenFile(filepath.Join(a.dir, auditName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	a.file, a.size = file, info.Size()
	return nil
}

func (a *Audit) sync() {
	a.mu.Lock()
	file := a.file
	a.syncing = nil
	a.mu.Unlock()
	// Unlocked, so that no query waits on the disk. A disk that fails here fails the next write too.
	if file != nil {
		_ = file.Sync()
	}
}

func (a *Audit) close() error {
	if a.syncing != nil {
		a.syncing.Stop()
	}
	file := a.file
	if a.file, a.syncing = nil, nil; file == nil {
		return nil
	}
	return errors.Join(file.Sync(), file.Close())
}

// Close writes the log to disk. The door sends no labelled data after it.
func (a *Audit) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	return a.close()
}

// Entries returns the log, oldest first, and the number of lines that were torn.
func (a *Audit) Entries() (entries []Entry, torn int, err error) {
	var text []byte
	err = a.inTurn(func() (err error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, name := range []string{olderName, auditName} {
			data, readErr := os.ReadFile(filepath.Join(a.dir, name))
			if !errors.Is(readErr, fs.ErrNotExist) {
				text, err = append(append(text, data...), '\n'), errors.Join(err, readErr)
			}
		}
		return err
	})
	for line := range bytes.Lines(text) {
		var e Entry
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case json.Unmarshal(line, &e) != nil && e.Version <= auditVersion:
			torn++
		case e.Version > auditVersion:
			return nil, 0, fmt.Errorf("the audit log has version %d, and this build reads up to %d", e.Version, auditVersion)
		default:
			entries = append(entries, e)
		}
	}
	return entries, torn, err
}
