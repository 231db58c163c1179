package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/edged/edged/internal/base/life"
)

var errClosed = errors.New("the module is closed")

// Modules is a node's cache of WASI modules, by hash. It is safe for concurrent use.
type Modules struct {
	dir   string
	limit int64
	// span holds each compilation and run.
	span *life.Span
	// compiling lets one module compile at a time, as that takes much memory.
	compiling sync.Mutex

	mu     sync.Mutex
	loaded map[string]*shared
}

// shared is a module that is compiled once for all its users.
type shared struct {
	hash  string
	users int
	// ready is closed once code or err is set.
	ready chan struct{}
	code  *code
	err   error
}

// OpenModules opens the cache in dir, which is not made until a module is added.
func OpenModules(dir string) (*Modules, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), partialPrefix) { // left by a crash
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	return &Modules{dir: dir, limit: maxCache, span: life.New(), loaded: map[string]*shared{}}, nil
}

// Load returns a module that has been added, whose runs may each take memory
// bytes. A file that is no WASI command gives an error of the kind Invalid, and
// one that is not in the cache an error that wraps [fs.ErrNotExist].
func (m *Modules) Load(ctx context.Context, hash string, memory int64) (*Module, error) {
	if err := checkHash(hash); err != nil {
		return nil, err
	}
	s, err := m.share(hash)
	if err != nil {
		return nil, err
	}
	select {
	case <-s.ready:
		err = s.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		m.release(s)
		return nil, err
	}
	return &Module{modules: m, shared: s, memory: memory}, nil
}

// share counts a user of the module, and starts to compile it for the first.
func (m *Modules) share(hash string) (*shared, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.span.Err() != nil {
		return nil, errClosed
	}
	s := m.loaded[hash]
	if s == nil {
		// The compilation is a user too: it goes on if its caller leaves.
		s = &shared{hash: hash, users: 1, ready: make(chan struct{})}
		if started := m.span.Go(func() { m.prepare(s) }); !started {
			return nil, errClosed
		}
		m.loaded[hash] = s
	}
	s.users++
	return s, nil
}

func (m *Modules) prepare(s *shared) {
	m.compiling.Lock()
	defer m.compiling.Unlock()
	var wasm []byte
	wasm, s.err = m.read(s.hash)
	if s.err == nil {
		s.code, s.err = compile(m.span, wasm, filepath.Join(m.dir, s.hash, codeFolder))
	}
	m.touch(s.hash) // the new machine code has changed its folder's time
	m.mu.Lock()
	m.trim(s.hash)
	m.mu.Unlock()
	m.release(s)
	close(s.ready)
}

func (m *Modules) release(s *shared) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.users--
	if s.users == 0 && m.loaded[s.hash] == s {
		delete(m.loaded, s.hash)
		s.code.close()
	}
}

// Close stops every run and compilation, waits for them, and frees all modules.
func (m *Modules) Close() {
	m.span.End(errClosed)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.loaded {
		s.code.close()
	}
	clear(m.loaded)
}

// Module is one user's reference to a compiled module.
type Module struct {
	modules *Modules
	shared  *shared
	memory  int64
	closed  bool // guarded by modules.mu
}

// Run runs a fresh instance of the module, under the lesser of the two bounds on
// memory. It returns as [Command] does, and is safe for concurrent use.
func (mod *Module) Run(ctx context.Context, call Call) error {
	m := mod.modules
	done, err := m.span.Hold()
	if err != nil {
		return err
	}
	defer done()
	m.mu.Lock()
	if mod.closed {
		m.mu.Unlock()
		return errClosed
	}
	mod.shared.users++
	m.mu.Unlock()
	defer m.release(mod.shared)

	call.Memory = lesser(call.Memory, mod.memory)
	r := begin(ctx, call)
	defer context.AfterFunc(m.span, func() { r.abort(errClosed) })()
	return r.end(r.instantiate(mod.shared.code))
}

// Close gives the module up. Its code is freed when its last user and run end.
func (mod *Module) Close() {
	mod.modules.mu.Lock()
	closed := mod.closed
	mod.closed = true
	mod.modules.mu.Unlock()
	if !closed {
		mod.modules.release(mod.shared)
	}
}
