//go:build cgo

package ceiling

/*
#cgo LDFLAGS: -Wl,--wrap=mmap -Wl,--wrap=sbrk
#include <stdint.h>
void edged_set_ceiling(uint64_t bytes);
*/
import "C"

import (
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/engine"
)

// ownMemory is what a busy daemon needs beside memory_limit.
const ownMemory = 128 << 20

func init() {
	engine.BeforeOpen = func(limit uint64) { set(ceilingFor(host.Memory(), limit)) }
}

// ceilingFor returns the most private memory that DuckDB may take the process to. The
// last quarter of the machine's is for the program's code, small pieces and the system.
func ceilingFor(machine, limit uint64) uint64 { return max(machine/4*3, limit+ownMemory) }

// set bounds the private memory of the whole process.
func set(bytes uint64) { C.edged_set_ceiling(C.uint64_t(bytes)) }
