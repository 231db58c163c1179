package engine

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/disk"
)

// swap bounds what DuckDB spills to nine tenths of the disk's free space. DuckDB
// would look only at its first spill, and if the disk was full then, never spill again.
type swap struct {
	db  *sql.DB
	dir string

	mu    sync.Mutex
	limit uint64
	set   bool
}

// adjust leaves the old limit on any failure. A write past the disk's end still fails cleanly.
func (s *swap) adjust(ctx context.Context) {
	var disk unix.Statfs_t
	if unix.Statfs(s.dir, &disk) != nil {
		return
	}
	room := disk.Bavail * uint64(disk.Frsize)
	s.mu.Lock()
	defer s.mu.Unlock()
	// To set it costs a statement, so small changes are let be.
	near := func(room uint64) bool {
		return s.set && room/10*9 <= s.limit+s.limit/16 && room/10*9 >= s.limit-s.limit/16
	}
	if near(room) {
		return
	}
	spilled, _ := os.ReadDir(s.dir)
	for _, entry := range spilled {
		if info, err := entry.Info(); err == nil {
			room += uint64(info.Size())
		}
	}
	if near(room) {
		return
	}
	if _, err := s.db.ExecContext(ctx, fmt.Sprintf("SET max_temp_directory_size = '%dB'", room/10*9)); err == nil {
		s.limit, s.set = room/10*9, true
	}
}

// diskFailure returns the error for a message of DuckDB's that tells of a failed spill, or nil.
func diskFailure(message string) error {
	const what = "a query's scratch files"
	if strings.HasPrefix(message, outOfMemory) && strings.Contains(message, "max_temp_directory_size") {
		return disk.CannotWrite(what, syscall.ENOSPC)
	}
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS} {
		if strings.HasPrefix(message, "IO Error") && strings.Contains(strings.ToLower(message), errno.Error()) {
			return disk.CannotWrite(what, errno)
		}
	}
	return nil
}
