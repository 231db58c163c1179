// Package config reads edged.toml. The file belongs to the user and is never
// written. Nothing in it is ignored: a key that has no effect is an error with
// its line, since a label that was silently dropped would leak data.
package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/source/tablespec"
)

// FileName is the file's name in a member's folder.
const FileName = "edged.toml"

// Config is a checked file, with defaults filled in.
type Config struct {
	// File is the absolute path of the file, and Absent says that there is none there. A power cut can leave an empty one, which counts as none.
	File   string
	Absent bool
	// Listen is for both UDP and TCP. Port 0 is any free one.
	Listen netip.AddrPort
	// Peers and Advertise hold host:port addresses.
	Peers     []string
	Advertise []string
	MDNS      bool
	Listeners Listeners
	// Digest tells one text of the file from another.
	Digest string
	// MemoryLimit is in bytes.
	MemoryLimit uint64
	// Rates holds a first guess at each link, in bytes a second, by the name of
	// the node at its other end.
	Rates map[string]float64
	// Tables is sorted by name.
	Tables []tablespec.Table
	// Streams is sorted by name.
	Streams []streamspec.Stream
	// Slots is how many units this node runs at once. With none, it takes no work.
	Slots int
	// Commands is sorted by name.
	Commands []job.Command

	source *tomlfile.File
}

// document is the file as it is written. A pointer is nil where its key is unset.
type document struct {
	Listen      *string
	Peers       []string
	Advertise   []string
	MDNS        *bool
	MemoryLimit *string `toml:"memory_limit"`
	HTTPListen  *string `toml:"http_listen"`
	PGListen    *string `toml:"pg_listen"`
	TLSCert     string  `toml:"tls_cert"`
	TLSKey      string  `toml:"tls_key"`
	Links       map[string]struct{ Rate string }
	Tables      map[string]tableDocument
	Streams     map[string]streamDocument
	Offload     struct{ Slots *int }
	Commands    map[string]commandDocument
}

// Load reads the file at path. With no file there, it returns the defaults.
// What is wrong with a file is reported as a [fault.Invalid] error.
func Load(path string) (*Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Lstat, so that a link to a missing file is not taken for having no config.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return Parse(path, nil)
	}
	text, err := tomlfile.Read(path)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot read the config: %v", err).
			Fix("Make it a text file of at most 1 MiB that this user can read, or remove it.")
	}
	return Parse(path, text)
}

// Parse checks text as if it were the file at an absolute path.
func Parse(path string, text []byte) (*Config, error) {
	var doc document
	source, err := tomlfile.Decode(path, text, schema, &doc)
	if err != nil {
		return nil, err
	}
	c := &Config{File: path, Absent: len(text) == 0, Digest: fmt.Sprintf("%x", sha256.Sum256(text)), source: source}
	if err := c.setNetwork(doc); err != nil {
		return nil, err
	}
	if err := c.setListeners(doc); err != nil {
		return nil, err
	}
	if err := c.setMemoryLimit(doc.MemoryLimit); err != nil {
		return nil, err
	}
	if err := c.setTables(doc.Tables); err != nil {
		return nil, err
	}
	if err := c.setStreams(doc.Streams); err != nil {
		return nil, err
	}
	if err := c.setSlots(doc.Offload.Slots); err != nil {
		return nil, err
	}
	if err := c.setCommands(doc.Commands); err != nil {
		return nil, err
	}
	return c, nil
}

// Errorf returns a [fault.Invalid] error about a line of the file.
func (c *Config) Errorf(line int, format string, args ...any) *fault.Error {
	return fault.New(fault.Invalid, "%s, line %d: %s", c.File, line, fmt.Sprintf(format, args...))
}
