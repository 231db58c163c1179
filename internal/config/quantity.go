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

func (c *Config) setMemoryLimit(text *string) error {
	if text == nil {
		c.MemoryLimit = host.Memory() / memoryShare
		return nil
	}
	size, ok := quantity.ParseSize(*text)
	if !ok || size < minMemoryLimit || size > maxMemoryLimit {
		return c.source.Invalid(keyPath{"memory_limit"}, "is %q, which is not a size from 1MB to 1024TiB", *text).
			Fix(`Give a number and a unit such as MB, MiB, GB or GiB, like this: memory_limit = "256MB"`)
	}
	c.MemoryLimit = uint64(size)
	return nil
}
