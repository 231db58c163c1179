package runner

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

func TestAFullDiskCostsOnlyTheModulesThatAreNotInUse(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	m := open(t, disk.Dir+"/modules")
	used, spare := add(t, m, assemble("", "")), add(t, m, make([]byte, 200<<10))
	defer must(m.Load(t.Context(), used, 64<<20)).Close()
	disk.Fill()
	small := add(t, m, make([]byte, 100<<10))
	if !m.has(used) || m.has(spare) || !m.has(small) {
		t.Errorf("it has %v", must(os.ReadDir(m.dir)))
	}
	large := make([]byte, 1<<20)
	err := m.Add(fmt.Sprintf("%x", sha256.Sum256(large)), bytes.NewReader(large))
	if left := must(os.ReadDir(m.dir)); err == nil || !strings.Contains(err.Error(), "the disk is full") || len(left) != 2 {
		t.Errorf("got %v, and it has %v", err, left)
	}
}

// has reports whether the module is in the cache. That counts as a use.
func (m *Modules) has(hash string) bool {
	if checkHash(hash) != nil {
		return false
	}
	m.touch(hash)
	_, err := os.Stat(filepath.Join(m.dir, hash, moduleFile))
	return err == nil
}
