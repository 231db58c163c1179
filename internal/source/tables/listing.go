package tables

import (
	"github.com/edged/edged/internal/source/tablespec"
)

// Files returns the paths that a table would be read from now, and their bytes.
// The error is the system's, if that is why there are none.
func Files(spec tablespec.Table) (paths []string, bytes int64, err error) {
	files, problem := list(spec)
	if problem != nil {
		return nil, 0, problem.detail
	}
	for _, f := range files {
		paths = append(paths, f.path)
	}
	return paths, sizeOf(files), nil
}
