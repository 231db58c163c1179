// Package ceiling makes DuckDB fail a query where the kernel would have killed the process.
//
// memory_limit covers DuckDB's buffers, but not its syntax trees, its plans or one
// huge value, and a short query can make any of those outgrow a board. So this
// package replaces C++'s operator new and wraps mmap and sbrk, and DuckDB's
// allocations fail once the process's private memory is near the machine's.
//
// That holds for all the C and C++ code in a program, so only a main package may
// import it. To import it is enough:
//
//	import _ "github.com/edged/edged/internal/engine/ceiling"
//
// There is no ceiling until an engine opens. Without cgo the package is empty.
package ceiling
