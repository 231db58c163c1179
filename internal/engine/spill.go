package engine

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// spillLimit bounds what DuckDB spills to nine tenths of the disk's free space. DuckDB
// would look only at its first spill, and if the disk was full then, never spill again.
type spillLimit struct {
	db  *sql.DB
	dir string

	mu    sync.Mutex
	limit uint64
	set   bool
}

// adjust leaves the old limit on any failure. A write past the disk's end still fails cleanly.
func (s *spillLimit) adjust(ctx context.Context) {
	var disk unix.Statfs_t
	if unix.Statfs(s.dir, &disk) != nil {
		return
	}
	free := disk.Bavail * uint64(disk.Frsize)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isNear(free / 10 * 9) {
		return
	}
	// The limit covers what has spilled already, which the disk does not count as free.
	limit := (free + s.spilled()) / 10 * 9
	if s.isNear(limit) {
		return
	}
	if _, err := s.db.ExecContext(ctx, fmt.Sprintf("SET max_temp_directory_size = '%dB'", limit)); err == nil {
		s.limit, s.set = limit, true
	}
}

// isNear reports whether a limit is within a sixteenth of the present one, and so not worth a statement.
func (s *spillLimit) isNear(limit uint64) bool {
	return s.set && limit <= s.limit+s.limit/16 && limit >= s.limit-s.limit/16
}

func (s *spillLimit) spilled() (bytes uint64) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes += uint64(info.Size())
		}
	}
	return bytes
}
