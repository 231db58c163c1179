package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

// The cache has a folder for each module, named by its hash, with the module's
// file and wazero's machine code for it. The folder's time is that of its last use.
const (
	// MaxModule is the most bytes that a module's file may have.
	MaxModule = 64 << 20

	maxCache      = 512 << 20
	moduleFile    = "module.wasm"
	codeFolder    = "code"
	partialPrefix = "arriving-"
)

var hashText = regexp.MustCompile(`^[0-9a-f]{64}$`)

func checkHash(hash string) error {
	if !hashText.MatchString(hash) {
		return fmt.Errorf("%.80q is not a SHA-256 in lower-case hex", hash)
	}
	return nil
}

// touch makes a module the latest used. Its time passes every other's, even if the clock has stepped back.
func (m *Modules) touch(hash string) {
	used := time.Now()
	entries, _ := os.ReadDir(m.dir) // at worst the module is sent again
	for _, e := range entries {
		if info, err := e.Info(); err == nil && e.Name() != hash && !info.ModTime().Before(used) {
			used = info.ModTime().Add(time.Microsecond)
		}
	}
	_ = os.Chtimes(filepath.Join(m.dir, hash), used, used)
}

// Add stores the module that r reads to its end, if its SHA-256 is hash.
func (m *Modules) Add(hash string, r io.Reader) error {
	if err := checkHash(hash); err != nil {
		return err
	}
	err := m.add(hash, r)
	if disk.Failed(err) {
		return disk.CannotWrite("a module to this node's cache", err)
	}
	return err
}

// makeRoom gives up the modules that are not in use, if the disk is full.
func (m *Modules) makeRoom(keep string) error {
	if err := disk.Room(m.dir); !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trimTo(0, keep)
	return disk.Room(m.dir)
}

// add syncs no folder: a module that a power cut loses is only sent again.
func (m *Modules) add(hash string, r io.Reader) error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	if err := m.makeRoom(hash); err != nil {
		return err
	}
	f, err := os.CreateTemp(m.dir, partialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	sum := sha256.New()
	switch n, err := io.Copy(io.MultiWriter(f, sum), io.LimitReader(r, MaxModule+1)); {
	case err != nil:
		return fmt.Errorf("storing a module: %w", err)
	case n > MaxModule:
		return fault.New(fault.Invalid, "the module is larger than %s", sizeText(MaxModule)).Fix("Build it without debugging information.")
	case hex.EncodeToString(sum.Sum(nil)) != hash:
		return fmt.Errorf("the module does not have the hash %s", hash)
	}
	if err := errors.Join(f.Sync(), m.makeRoom(hash)); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := os.MkdirAll(filepath.Join(m.dir, hash), 0o700); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), filepath.Join(m.dir, hash, moduleFile)); err != nil {
		return err
	}
	m.touch(hash)
	m.trim(hash)
	return nil
}

// read returns a module's file. One that is damaged is dropped, to be sent again.
func (m *Modules) read(hash string) ([]byte, error) {
	wasm, err := os.ReadFile(filepath.Join(m.dir, hash, moduleFile))
	if err != nil {
		return nil, fmt.Errorf("the module is not in this node's cache: %w", fault.Reason(err))
	}
	if sum := sha256.Sum256(wasm); hex.EncodeToString(sum[:]) != hash {
		_ = os.RemoveAll(filepath.Join(m.dir, hash))
		return nil, fmt.Errorf("this node's copy of the module was damaged: %w", fs.ErrNotExist)
	}
	return wasm, nil
}

// trim drops the modules that were used longest ago until the cache fits. It
// spares keep and those that are loaded. The caller holds m.mu.
func (m *Modules) trim(keep string) { m.trimTo(m.limit, keep) }

func (m *Modules) trimTo(limit int64, keep string) {
	type stored struct {
		hash string
		used time.Time
		size int64
	}
	var spare []stored
	var total int64
	entries, _ := os.ReadDir(m.dir)
	for _, e := range entries {
		info, err := e.Info()
		if err != nil || checkHash(e.Name()) != nil {
			continue
		}
		s := stored{e.Name(), info.ModTime(), folderSize(filepath.Join(m.dir, e.Name()))}
		total += s.size
		if s.hash != keep && m.loaded[s.hash] == nil {
			spare = append(spare, s)
		}
	}
	slices.SortFunc(spare, func(a, b stored) int { return a.used.Compare(b.used) })
	for _, s := range spare {
		if total > limit && os.RemoveAll(filepath.Join(m.dir, s.hash)) == nil {
			total -= s.size
		}
	}
}

// folderSize counts a block for each entry, so that tiny modules add up too.
func folderSize(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += max(info.Size(), 4096)
		}
		return nil
	})
	return size
}
