//go:build cgo

package engine

/*
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

extern char _init[], etext[];
extern int duckdb_je_mallctl(const char *, void *, size_t *, void *, size_t);

static void trim(void) {
	uintptr_t page = sysconf(_SC_PAGESIZE), start = ((uintptr_t)_init + page - 1) & -page;
	malloc_trim(0);
	duckdb_je_mallctl("arena.4096.purge", NULL, NULL, NULL, 0); // 4096 means all
	madvise((void *)start, ((uintptr_t)etext - start) & -page, MADV_DONTNEED);
}
*/
import "C"

// Trim gives up what an idle process need not hold: the memory that DuckDB has
// freed and its two allocators would keep, and the mapping of the program's code.
// The code stays in the kernel's cache, from which it is mapped again as it runs.
func Trim() { C.trim() }
