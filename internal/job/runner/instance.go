package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"
	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/job/runner/meter"
)

const (
	pageSize = 64 << 10
	// maxMemory is 4 GiB, or 1 GiB where the daemon has only 32 bits of address.
	maxMemory = 1 << (28 + bits.UintSize/16)
)

// arena is an instance's memory. It is mapped once at its full bound, outside
// Go's heap: only pages in use cost anything, growing copies nothing, and the
// system has it all back the moment the run ends.
type arena []byte

func (a arena) Allocate(_, _ uint64) experimental.LinearMemory { return a }

func (a arena) Reallocate(size uint64) []byte {
	if size > uint64(len(a)) {
		return nil
	}
	return a[:size:size]
}

// Free does nothing: wazero calls it at proc_exit, while the module is still running.
func (arena) Free() {}

// instantiate runs c from its start to its end.
func (r *run) instantiate(c *code) *Failure {
	bound := lesser(r.call.Memory, maxMemory)
	tooMuch := failure("asked for more than %s of memory", sizeText(bound))
	// The last page of 4 GiB is left out, as wazero gives a memory's size in 32 bits.
	size := min(bound, 1<<32-pageSize)
	if c.minMemory > size {
		return tooMuch
	}
	memory, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		r.abort(fmt.Errorf("reserving %s for a module: %w", sizeText(bound), err))
		return nil
	}
	defer func() { _ = unix.Munmap(memory) }()

	instance, err := c.runtime.InstantiateModule(experimental.WithMemoryAllocator(r.ctx, arena(memory)), c.module, r.moduleConfig())
	if err != nil {
		return failure("could not start: %.300s", firstLine(err))
	}
	defer instance.Close(r.ctx)
	stop, refused := instance.ExportedGlobal(meter.Stop).(api.MutableGlobal), instance.ExportedGlobal(meter.Refused)
	defer context.AfterFunc(r.ctx, func() { stop.Set(1) })()

	for _, name := range []string{meter.Start, entryPoint} {
		if f := instance.ExportedFunction(name); f != nil && err == nil && r.ctx.Err() == nil {
			_, err = f.Call(r.ctx)
		}
	}
	f := outcome(err)
	// A module may go on after a refusal. If it then fails, that is the likely cause.
	switch {
	case f == nil:
	case refused.Get() == meter.Memory:
		f.Why += ", after it " + tooMuch.Why
	case refused.Get() == meter.Table:
		f.Why += ", after it asked for a table past its limit"
	}
	return f
}

// outcome returns how a module ended, given the error of its last call.
func outcome(err error) *Failure {
	if err == nil {
		return nil
	}
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		return exited(int(min(exit.ExitCode(), math.MaxInt32)))
	}
	return failure("crashed: %.300s", strings.TrimPrefix(firstLine(err), "wasm error: "))
}

// moduleConfig grants no folder and no socket. Without the rest, wazero would
// give a module false clocks and fixed random bytes.
func (r *run) moduleConfig() wazero.ModuleConfig {
	return wazero.NewModuleConfig().WithName("").WithStartFunctions().
		WithArgs(append([]string{"module"}, r.call.Args...)...).WithEnv("EDGED_UNIT", r.call.Unit).
		WithStdin(r).WithStdout(r).WithStderr(&r.stderr).
		WithSysWalltime().WithSysNanotime().WithNanosleep(r.sleep).WithRandSource(rand.Reader)
}

func (r *run) sleep(nanoseconds int64) {
	select {
	case <-time.After(time.Duration(nanoseconds)):
	case <-r.ctx.Done():
	}
}
