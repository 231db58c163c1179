package dist

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/edged/edged/internal/base/fault"
)

const (
	checksums = "SHA256SUMS"
	// unfinished begins the name of the folder in which a release is made.
	unfinished = ".unfinished-"
)

var ownName = regexp.MustCompile(`^(edged_.+\.(tar\.gz|deb)|` + checksums + `|\` + unfinished + `\d+)$`)

// earlierRelease lists the output folder, and refuses one that holds anything else.
func earlierRelease(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if !ownName.MatchString(e.Name()) {
			return nil, fault.New(fault.Invalid, "%s holds %s, which is no part of a release", dir, e.Name()).Fix("Name a new folder with --output.")
		}
	}
	return entries, nil
}

func writeChecksums(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var lines []byte
	for _, e := range entries {
		content, err := os.ReadFile(filepath.Join(dir, e.Name()))
		if err != nil {
			return err
		}
		lines = fmt.Appendf(lines, "%x  %s\n", sha256.Sum256(content), e.Name())
	}
	return os.WriteFile(filepath.Join(dir, checksums), lines, 0o666)
}

// publish puts the files that were made in place of the earlier ones.
func publish(made, output string, earlier []fs.DirEntry, log io.Writer) error {
	entries, err := os.ReadDir(made)
	if err != nil {
		return err
	}
	for _, e := range earlier {
		if err := os.RemoveAll(filepath.Join(output, e.Name())); err != nil {
			return err
		}
	}
	for _, e := range entries {
		path := filepath.Join(output, e.Name())
		if err := os.Rename(filepath.Join(made, e.Name()), path); err != nil {
			return err
		}
		fmt.Fprintln(log, "wrote", path)
	}
	return nil
}
