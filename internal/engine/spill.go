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
