package config

import (
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/quantity"
)

const (
	minMemoryLimit = 1e6
	maxMemoryLimit = 1 << 50
	// A spilling join peaks at about one and a half times its limit, so a third
	// leaves half of a small board to the daemon and the system.
	memoryShare = 3
)

func readMemoryLimit(at key, text *string) (uint64, error) {
	if text == nil {
		return host.Memory() / memoryShare, nil
	}
	size, ok := quantity.ParseSize(*text)
	if !ok || size < minMemoryLimit || size > maxMemoryLimit {
		return 0, at.invalid("is %q, which is not a size from 1MB to 1024TiB", *text).
			Fix(`Give a number and a unit such as MB, MiB, GB or GiB, like this: memory_limit = "256MB"`)
	}
	return uint64(size), nil
}
