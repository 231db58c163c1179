package config

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/host"
)

const (
	minMemoryLimit = 1e6
	maxMemoryLimit = 1 << 50
	// A spilling join peaks at about one and a half times its limit, so a third
	// leaves half of a small board to the daemon and the system.
	memoryShare = 3
)

var (
	// A comma is refused: "1,500MB" has two readings.
	quantity = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) ?([A-Za-z]+)$`)

	sizeUnits = map[string]float64{
		"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
	rateUnits = map[string]float64{"bit": 1, "kbit": 1e3, "mbit": 1e6, "gbit": 1e9}
)

// parseQuantity reads a positive number and one of the units, in any letter case.
func parseQuantity(text string, units map[string]float64) (float64, bool) {
	m := quantity.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	n *= units[strings.ToLower(m[2])]
	return n, err == nil && n > 0
}

// ParseRate reads a rate such as "5Mbit", and returns bytes a second.
func ParseRate(text string) (float64, bool) {
	bits, ok := parseQuantity(strings.TrimSuffix(text, "/s"), rateUnits)
	return bits / 8, ok
}

// ParseSize reads a size such as "256MB", and returns bytes.
func ParseSize(text string) (float64, bool) { return parseQuantity(text, sizeUnits) }

func (c *Config) setMemoryLimit(text *string) error {
	if text == nil {
		c.MemoryLimit = host.Memory() / memoryShare
		return nil
	}
	size, ok := ParseSize(*text)
	if !ok || size < minMemoryLimit || size > maxMemoryLimit {
		return c.source.Invalid(keyPath{"memory_limit"}, "is %q, which is not a size from 1MB to 1024TiB", *text).
			Fix(`Give a number and a unit such as MB, MiB, GB or GiB, like this: memory_limit = "256MB"`)
	}
	c.MemoryLimit = uint64(size)
	return nil
}
