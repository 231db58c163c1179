package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

var errClosed = errors.New("the module is closed")

// Modules is a node's cache of WASI modules, by hash. It is safe for concurrent use.
type Modules struct {
	dir   string
	limit int64
	// ctx ends at Close, which then waits for busy: each compilation and run.
	ctx    context.Context
	cancel context.CancelCauseFunc
	busy   sync.WaitGroup
	// turn lets one module compile at a time, as that takes much memory.
	turn sync.Mutex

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
		if strings.HasPrefix(e.Name(), arriving) { // left by a crash
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	m := &Modules{dir: dir, limit: maxCache, loaded: map[string]*shared{}}
	m.ctx, m.cancel = context.WithCancelCause(context.Background())
	return m, nil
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
	if m.ctx.Err() != nil {
		return nil, errClosed
	}
	s := m.loaded[hash]
	if s == nil {
		// The compilation is a user too: it goes on if its caller leaves.
		s = &shared{hash: hash, users: 1, ready: make(chan struct{})}
		m.loaded[hash] = s
		m.busy.Go(func() { m.prepare(s) })
	}
	s.users++
	return s, nil
}

func (m *Modules) prepare(s *shared) {
	m.turn.Lock()
	defer m.turn.Unlock()
	var wasm []byte
	if wasm, s.err = m.read(s.hash); s.err == nil {
		s.code, s.err = compile(m.ctx, wasm, filepath.Join(m.dir, s.hash, codeFolder))
	}
	m.Has(s.hash)
	m.mu.Lock()
	m.trim(s.hash)
	m.mu.Unlock()
	m.release(s)
	close(s.ready)
}

func (m *Modules) release(s *shared) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.users--; s.users == 0 && m.loaded[s.hash] == s {
		delete(m.loaded, s.hash)
		s.code.close()
	}
}

// Close stops every run and compilation, waits for them, and frees all modules.
func (m *Modules) Close() {
	m.mu.Lock()
	m.cancel(errClosed)
	m.mu.Unlock()
	m.busy.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.loaded {
		s.code.close()
	}
	clear(m.loaded)
}

// Module is one user's hold on a compiled module.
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
	m.mu.Lock()
	if mod.closed || m.ctx.Err() != nil {
		m.mu.Unlock()
		return errClosed
	}
	mod.shared.users++
	m.busy.Add(1)
	m.mu.Unlock()
	defer m.busy.Done()
	defer m.release(mod.shared)

	call.Memory = lesser(call.Memory, mod.memory)
	r := begin(ctx, call)
	defer context.AfterFunc(m.ctx, func() { r.abort(errClosed) })()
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
