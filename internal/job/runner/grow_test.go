package runner

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestAGrowthThatIsRefusedGivesMinusOne(t *testing.T) {
	const trapUnlessMinusOne = "\x41\x7f\x47\x04\x40\x00\x0b"
	for name, code := range map[string]string{
		"memory": "\x41\x80\x10\x40\x00" + trapUnlessMinusOne + "\x41\x01\x40\x00\x41\x01\x47\x04\x40\x00\x0b", // 128 MiB, and then a page
		"table":  "\xd0\x70\x41\x80\x80\x80\x04\xfc\x0f\x00" + trapUnlessMinusOne,
	} {
		if err := load(t, assemble(code, "")).Run(t.Context(), Call{}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheCacheKeepsItsOrderWhenTheClockStepsBack(t *testing.T) {
	m := open(t, t.TempDir())
	hashes := []string{add(t, m, []byte("a")), add(t, m, []byte("b"))}
	for i, hash := range hashes {
		if err := os.Chtimes(filepath.Join(m.dir, hash), time.Time{}, time.Now().AddDate(0, 0, 10+i)); err != nil {
			t.Fatal(err)
		}
	}
	hashes = append(hashes, add(t, m, []byte("c")))
	m.has(hashes[0])
	m.limit = folderSize(m.dir)
	hashes = append(hashes, add(t, m, []byte("d")))
	if gone := slices.DeleteFunc(slices.Clone(hashes), m.has); !slices.Equal(gone, hashes[1:2]) {
		t.Errorf("%q are gone, of %q", gone, hashes)
	}
}
