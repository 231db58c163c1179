package sqlitefile

import (
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

// Stamp changes with each commit that is only in a file's write-ahead log.
func Stamp(path string) uint64 {
	path, _ = filepath.EvalSymlinks(path) // a file that is gone has no log
	log, err := os.Stat(path + "-wal")
	if err != nil {
		return 0
	}
	stamp := strconv.AppendInt(nil, log.Size()^log.ModTime().UnixNano(), 10)
	// A commit is written to the log first, and counts only once the index's header has it.
	if index, err := walIndexes.open(path + "-shm"); err == nil {
		defer index.close()
		var header [48]byte
		n, _ := index.ReadAt(header[:], 0)
		stamp = append(stamp, header[:n]...)
	}
	h := fnv.New64a()
	h.Write(stamp)
	return h.Sum64()
}

// indexes lends one descriptor for each log's index. To close any other would
// drop the locks that SQLite holds there for a snapshot of ours.
type indexes struct {
	mu   sync.Mutex
	lent []*index
}

var walIndexes indexes

// index is a log's -shm file.
type index struct {
	*os.File
	info  os.FileInfo
	users int
}

func (all *indexes) open(path string) (*index, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	for _, x := range all.lent {
		if os.SameFile(x.info, info) {
			x.users++
			return x, nil
		}
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	all.lent = append(all.lent, &index{f, info, 1})
	return all.lent[len(all.lent)-1], nil
}

func (x *index) close() {
	walIndexes.mu.Lock()
	defer walIndexes.mu.Unlock()
	x.users--
	if x.users == 0 {
		x.Close()
		walIndexes.lent = slices.DeleteFunc(walIndexes.lent, func(other *index) bool { return other == x })
	}
}
