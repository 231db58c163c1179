//go:build cgo

// See doc.go.

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace {

// A thread looks at the process's memory once for each stride bytes that it
// allocates. That is also the room that it has to clean up after a refusal.
constexpr size_t stride = 4 << 20;

std::atomic<uint64_t> ceiling{UINT64_MAX};
thread_local size_t unchecked;

// held returns the resident bytes that no file backs, or 0 if the kernel does not tell.
uint64_t held() {
	char text[128] = "";
	unsigned long resident = 0, shared = 0;
	int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		if (read(fd, text, sizeof text - 1) > 0) sscanf(text, "%*u %lu %lu", &resident, &shared);
		close(fd);
	}
	return uint64_t(resident - shared) * sysconf(_SC_PAGESIZE);
}

bool fits(size_t size) {
	uint64_t most = ceiling;
	if (size > most) return false;
	if (held() <= most - size) return true;
	malloc_trim(0); // what an earlier query freed may still count
	return held() <= most - size;
}

} // namespace

// This replaces the standard library's, whose other forms call it and whose delete calls free.
void *operator new(size_t size) {
	if ((unchecked += size) >= stride) {
		unchecked = 0;
		if (!fits(size)) throw std::bad_alloc();
	}
	if (void *p = malloc(size ? size : 1)) return p;
	throw std::bad_alloc();
}

extern "C" {

void edged_set_ceiling(uint64_t bytes) { ceiling = bytes; }

void *__real_mmap(void *, size_t, int, int, int, off_t);
void *__real_sbrk(intptr_t);

// Values come from DuckDB's own jemalloc. Its mappings differ from those of Go's
// runtime, which must never fail, by MAP_NORESERVE.
void *__wrap_mmap(void *addr, size_t size, int prot, int flags, int fd, off_t offset) {
	if (flags & MAP_NORESERVE && !(flags & MAP_FIXED) && prot & PROT_WRITE && size >= stride && !fits(size)) {
		errno = ENOMEM;
		return MAP_FAILED;
	}
	return __real_mmap(addr, size, prot, flags, fd, offset);
}

// jemalloc turns to this when it is refused a mapping.
void *__wrap_sbrk(intptr_t increment) {
	if (increment <= 0) return __real_sbrk(increment);
	errno = ENOMEM;
	return reinterpret_cast<void *>(-1);
}
}
