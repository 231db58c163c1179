//go:build cgo

package engine

/*
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

extern char _init[], etext[];

static void trim(void) {
	uintptr_t page = sysconf(_SC_PAGESIZE), start = ((uintptr_t)_init + page - 1) & -page;
	malloc_trim(0);
	madvise((void *)start, ((uintptr_t)etext - start) & -page, MADV_DONTNEED);
}
*/
import "C"

// Trim gives up what an idle process need not hold: the memory that DuckDB has
// freed and the C library would keep, and the mapping of the program's code.
// The code stays in the kernel's cache, from which it is mapped again as it runs.
func Trim() { C.trim() }
