//go:build cgo

package engine

// memory_limit covers DuckDB's buffers, but not its syntax trees, its plans, or
// one huge value, and a short query can make any of those outgrow a board. So
// DuckDB's allocations go through ceiling.cc, where they fail once the
// process is near the machine's memory. DuckDB then fails the query, where the
// kernel would have killed the node.

/*
#cgo LDFLAGS: -Wl,--wrap=mmap -Wl,--wrap=sbrk
#include <stdint.h>
void edged_set_ceiling(uint64_t bytes);
*/
import "C"

// setCeiling bounds the private memory of the whole process.
func setCeiling(bytes uint64) { C.edged_set_ceiling(C.uint64_t(bytes)) }
