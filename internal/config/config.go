// Package config reads edged.toml. The file belongs to the user and is never
// written. Nothing in it is ignored: a key that has no effect is an error with
// its line, since a label that was silently dropped would leak data.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/privacy"
)

const (
	// FileName is the file's name in a member's folder.
	FileName = "edged.toml"

	maxFileSize = 1 << 20
)

// Config is a checked file, with defaults filled in.
type Config struct {
	// File is the absolute path of the file, which need not exist.
	File string
	// Listen is for both UDP and TCP. Port 0 is any free one.
	Listen netip.AddrPort
	// Peers and Advertise hold host:port addresses.
	Peers     []string
	Advertise []string
	MDNS      bool
	// MemoryLimit is in bytes.
	MemoryLimit uint64
	// Rates holds a first guess at each link, in bytes a second, by the name of
	// the node at its other end.
	Rates map[string]float64
	// Tables is sorted by name.
	Tables []Table
	// Slots is how many units this node runs at once. With none, it takes no work.
	Slots int
	// Commands is sorted by name.
	Commands []Command

	lines lines
}

// document is the file as it is written. A pointer is nil where its key is unset.
type document struct {
	Listen      *string
	Peers       []string
	Advertise   []string
	MDNS        *bool
	MemoryLimit *string `toml:"memory_limit"`
	Links       map[string]struct{ Rate string }
	Tables      map[string]tableDocument
}

// Load reads the file at path. With no file there, it returns the defaults.
// What is wrong with a file is reported as a [fault.Invalid] error.
func Load(path string) (*Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := Read(path)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot read the config: %v", err).
			Fix("Make it a text file of at most 1 MiB that this user can read, or remove it.")
	}
	return Parse(path, text)
}

// Parse checks text as if it were the file at an absolute path.
func Parse(path string, text []byte) (*Config, error) {
	c := &Config{File: path, lines: lines{}}
	if err := c.checkKeys(text); err != nil {
		return nil, err
	}
	var doc document
	if err := toml.Unmarshal(text, &doc); err != nil {
		return nil, c.syntaxError(err)
	}
	if err := c.setNetwork(doc); err != nil {
		return nil, err
	}
	if err := c.setMemoryLimit(doc.MemoryLimit); err != nil {
		return nil, err
	}
	if err := c.setTables(doc.Tables); err != nil {
		return nil, err
	}
	return c, nil
}

// Read returns a file as UTF-8 with no byte-order mark, or nil if there is none.
func Read(path string) ([]byte, error) {
	// Lstat, so that a link to a missing file is not taken for having no config.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is too large", path)
	}
	return text, err
}

// CheckLevel reports a table whose level is above the node's own, which the
// node would hold without satisfying.
func (c *Config) CheckLevel(node privacy.Level) error {
	for _, t := range c.Tables {
		if t.Level != nil && *t.Level > node {
			return c.invalid(keyPath{"tables", t.Name, "level"}, "is %d, above this node's level of %d", *t.Level, node).
				Fix("Lower it, or keep the table on a node of level %d or more.", *t.Level)
		}
	}
	return nil
}

// Errorf returns a [fault.Invalid] error about a line of the file.
func (c *Config) Errorf(line int, format string, args ...any) *fault.Error {
	return fault.New(fault.Invalid, "%s, line %d: %s", c.File, line, fmt.Sprintf(format, args...))
}

// invalid returns an error whose cause is the key followed by the predicate.
func (c *Config) invalid(key keyPath, predicate string, args ...any) *fault.Error {
	return c.Errorf(c.lines.of(key), "%s %s", key, fmt.Sprintf(predicate, args...))
}
