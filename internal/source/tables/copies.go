package tables

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/tabular"
)

// maxOriginals is how many names, the shortest, are tried as the original among files
// with the same bytes. It keeps 100,000 such files from taking quadratic time.
const maxOriginals = 64

// noteCopies notes each surveyed file that has the bytes of another, and a name that contains the
// other's, as "feb (1).csv" does. Equal bytes alone prove little: two days can have the same readings.
func noteCopies(files []*textFile, note func(tabular.Warning, string)) {
	type content struct {
		size int64
		sum  uint32
	}
	type named struct {
		*textFile
		stem string
	}
	all := make([]named, len(files))
	for i, f := range files {
		all[i] = named{f, stem(f.path)}
	}
	slices.SortStableFunc(all, func(a, b named) int { return cmp.Compare(len(a.stem), len(b.stem)) })

	originals := map[content][]named{}
	for _, f := range all {
		key := content{f.size, f.sum}
		same := originals[key]
		if i := slices.IndexFunc(same, func(o named) bool { return strings.Contains(f.stem, o.stem) }); i >= 0 {
			note(copiedFile, fmt.Sprintf("%s looks like a copy of %s, and the rows of both count; %s", f.path, same[i].path, copiedFile.Remedy))
		} else if len(same) < maxOriginals {
			originals[key] = append(same, f)
		}
	}
}

// stem returns a file's name without the endings that tell its format and its packing.
func stem(path string) string {
	name := filepath.Base(path[:len(path)-len(packing(path))])
	return strings.TrimSuffix(name, filepath.Ext(name))
}
