//go:build cgo

package tables

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/edged/edged/internal/source/tablespec"
)

func TestAGlobPastTheLimitOfFilesIsUnavailable(t *testing.T) {
	// Many links to one folder give the matches, and spare the disk.
	folder, links := t.TempDir(), t.TempDir()
	for i := range int(math.Sqrt(maxFiles)) + 1 {
		name := fmt.Sprint(i)
		if err := errors.Join(os.WriteFile(filepath.Join(folder, name+".csv"), []byte("v\n1\n"), 0o600), os.Symlink(folder, filepath.Join(links, name))); err != nil {
			t.Fatal(err)
		}
	}
	files, problem := list(tablespec.Table{Path: filepath.Join(links, "*", "*.csv")})
	if problem == nil || problem.public != "its path matches more than 100000 files" {
		t.Errorf("got %d files, and %v", len(files), problem)
	}
}
