// Package config turns edged.toml into the options that the packages below it declare.
//
// The file belongs to the user and is never written. Nothing in it is ignored: a key that
// has no effect is an error with its line, since a label that was silently dropped would leak data.
package config

import (
	"cmp"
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
	Links       map[string]linkDocument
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
	for _, read := range []func(document) error{c.readNetwork, c.readNode, c.readData, c.readOffload} {
		if err := read(doc); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Config) root() key { return key{source: c.source, file: c.File} }

func (c *Config) readNetwork(doc document) (err error) {
	root := c.root()
	c.MDNS = doc.MDNS == nil || *doc.MDNS
	c.Peers, c.Advertise = doc.Peers, doc.Advertise
	c.Listen, err = readAddrPort(root.with("listen"), *cmp.Or(doc.Listen, new(defaultListen)), defaultListen)
	if err != nil {
		return err
	}
	if err := checkAddresses(root.with("peers"), doc.Peers, maxPeers); err != nil {
		return err
	}
	if err := checkAddresses(root.with("advertise"), doc.Advertise, maxAdvertise); err != nil {
		return err
	}
	c.Rates, err = readRates(root.with("links"), doc.Links)
	return err
}

func (c *Config) readNode(doc document) (err error) {
	c.Listeners, err = readListeners(c.root(), doc)
	if err != nil {
		return err
	}
	c.MemoryLimit, err = readMemoryLimit(c.root().with("memory_limit"), doc.MemoryLimit)
	return err
}

func (c *Config) readData(doc document) (err error) {
	c.Tables, err = readTables(c.root().with("tables"), doc.Tables)
	if err != nil {
		return err
	}
	c.Streams, err = readStreams(c.root().with("streams"), doc.Streams, c.Tables)
	return err
}

func (c *Config) readOffload(doc document) (err error) {
	c.Slots, err = readSlots(c.root().with("offload", "slots"), doc.Offload.Slots)
	if err != nil {
		return err
	}
	c.Commands, err = readCommands(c.root().with("commands"), doc.Commands)
	return err
}

// Errorf returns a [fault.Invalid] error about a line of the file.
func (c *Config) Errorf(line int, format string, args ...any) *fault.Error {
	return errorAt(c.File, line, format, args...)
}

// KeyLine returns the line of a key that is in no section.
func (c *Config) KeyLine(name string) int { return c.root().with(name).line() }
