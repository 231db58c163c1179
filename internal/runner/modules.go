package runner

import (
	"context"
	"errors"
	"io"

	_ "github.com/tetratelabs/wazero" // the runtime
)

// MaxModule is the most bytes that a module's file may have.
const MaxModule = 64 << 20

// Modules is a node's cache of modules.
type Modules struct{}

// Module is a compiled module.
type Module struct{}

// OpenModules opens the cache in dir.
func OpenModules(dir string) (*Modules, error) { return &Modules{}, nil }

// Has reports whether the module is in the cache.
func (m *Modules) Has(hash string) bool { return false }

// Add stores a module.
func (m *Modules) Add(hash string, r io.Reader) error { return errors.ErrUnsupported }

// Load compiles a module.
func (m *Modules) Load(ctx context.Context, hash string, memory int64) (*Module, error) {
	return nil, errors.ErrUnsupported
}

// Close frees every module.
func (m *Modules) Close() {}

// Run runs the module once.
func (mod *Module) Run(ctx context.Context, call Call) error { return errors.ErrUnsupported }

// Close gives the module up.
func (mod *Module) Close() {}
