package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job/runner/meter"
)

const entryPoint = "_start"

// newRuntimeConfig compiles where wazero can, and interprets on 32-bit ARM.
var newRuntimeConfig = wazero.NewRuntimeConfig

// code is a compiled module. It has a runtime and a disk cache of its own, so
// that it can be freed and evicted alone.
type code struct {
	cache   wazero.CompilationCache
	runtime wazero.Runtime
	module  wazero.CompiledModule
	// minMemory is the bytes of memory that it starts with.
	minMemory int64
}

func compile(ctx context.Context, wasm []byte, dir string) (*code, error) {
	wasm, err := meter.Rewrite(wasm)
	if err != nil {
		return nil, notCommand(err)
	}
	_, statErr := os.Stat(dir)
	cached := statErr == nil
	c, err := build(ctx, wasm, dir)
	if err != nil && cached && ctx.Err() == nil {
		// wazero gives up on damaged machine code, and never replaces it.
		_ = os.RemoveAll(dir)
		c, err = build(ctx, wasm, dir)
	}
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		c, err = build(ctx, wasm, "") // a full disk costs only the cache
	}
	if err == nil {
		err = c.checkCommand()
	}
	if err == nil {
		return c, nil
	}
	c.close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, notCommand(err)
}

func notCommand(why error) error {
	return fault.New(fault.Invalid, "the module is not a WASI command: %.300s", firstLine(why)).
		Fix("Build a main program for WASI preview 1, as with GOOS=wasip1 GOARCH=wasm or --target wasm32-wasip1.")
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// build compiles wasm, with its machine code kept in dir unless that is "".
func build(ctx context.Context, wasm []byte, dir string) (c *code, err error) {
	c = &code{cache: wazero.NewCompilationCache()}
	if dir != "" {
		if cache, err := wazero.NewCompilationCacheWithDir(dir); err == nil {
			c.cache = cache
		}
	}
	c.runtime = wazero.NewRuntimeWithConfig(ctx, newRuntimeConfig().WithCompilationCache(c.cache))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the compiler failed: %v", p)
		}
		if err != nil {
			c.close()
			c = nil
		}
	}()
	if _, err = wasi_snapshot_preview1.Instantiate(ctx, c.runtime); err == nil {
		// With one worker, wazero would not heed ctx.
		workers := min(max(runtime.GOMAXPROCS(0), 2), 4)
		c.module, err = c.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, workers), wasm)
	}
	return c, err
}

func (c *code) checkCommand() error {
	start := c.module.ExportedFunctions()[entryPoint]
	if start == nil || len(start.ParamTypes())+len(start.ResultTypes()) > 0 {
		return errors.New("it exports no function " + entryPoint)
	}
	memory := c.module.ExportedMemories()["memory"]
	if memory == nil {
		return errors.New("it exports no memory")
	}
	c.minMemory = int64(memory.Min()) * pageSize
	offered := c.runtime.Module(wasi_snapshot_preview1.ModuleName).ExportedFunctionDefinitions()
	for _, f := range c.module.ImportedFunctions() {
		if _, name, _ := f.Import(); offered[name] == nil || !sameType(f, offered[name]) {
			return fmt.Errorf("it imports %.60q, which is no function of WASI preview 1", name)
		}
	}
	return nil
}

func sameType(f, g api.FunctionDefinition) bool {
	return slices.Equal(f.ParamTypes(), g.ParamTypes()) && slices.Equal(f.ResultTypes(), g.ResultTypes())
}

func (c *code) close() {
	if c != nil {
		_ = c.runtime.Close(context.Background())
		_ = c.cache.Close(context.Background())
		c.module = nil
	}
}
