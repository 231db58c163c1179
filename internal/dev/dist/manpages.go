package dist

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"os/exec"
)

// generateManPages runs a build of edged for this machine, whatever the targets are.
func (r release) generateManPages(ctx context.Context) ([]entry, error) {
	dir, err := os.MkdirTemp("", "edged-man-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, "go", "run", "-buildvcs=false", "-tags", "manpages", "./cmd/edged", dir, r.version)
	cmd.Dir, cmd.Env = r.source, append(os.Environ(), r.dateVariable())
	// With cgo it shares the cache with tests, but the targets without SQL must need no compiler.
	if _, err := exec.LookPath("g++"); err != nil {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
	}
	if _, err := run(cmd); err != nil {
		return nil, err
	}
	return readFiles(os.DirFS(dir), ".")
}

// dateVariable has other tools date their output as the release is.
func (r release) dateVariable() string { return fmt.Sprint("SOURCE_DATE_EPOCH=", r.date.Unix()) }

// gzipped compresses each entry, as Debian's policy asks of man pages.
func gzipped(entries []entry) (packed []entry, err error) {
	for _, e := range entries {
		var content bytes.Buffer
		zip, _ := gzip.NewWriterLevel(&content, gzip.BestCompression) // only a wrong level fails
		if _, err := zip.Write(e.content); err != nil {
			return nil, err
		}
		if err := zip.Close(); err != nil {
			return nil, err
		}
		packed = append(packed, entry{e.name + ".gz", e.mode, content.Bytes()})
	}
	return packed, nil
}
