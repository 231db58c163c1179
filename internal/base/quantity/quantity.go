// Package quantity reads sizes, rates and durations as people write them.
package quantity

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxDays keeps a duration within its 64 bits.
const maxDays = 100_000

var (
	// A comma is refused: "1,500MB" has two readings.
	syntax = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) ?([A-Za-z]+)$`)

	sizeUnits = map[string]float64{
		"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
	rateUnits = map[string]float64{"bit": 1, "kbit": 1e3, "mbit": 1e6, "gbit": 1e9}
	dayUnits  = map[string]float64{"d": 1}
)

// parse reads a positive number and one of the units, in any letter case.
func parse(text string, units map[string]float64) (float64, bool) {
	m := syntax.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	n *= units[strings.ToLower(m[2])]
	return n, err == nil && n > 0
}

// ParseRate reads a rate such as "5Mbit", and returns bytes a second.
func ParseRate(text string) (float64, bool) {
	bits, ok := parse(strings.TrimSuffix(text, "/s"), rateUnits)
	return bits / 8, ok
}

// ParseSize reads a size such as "256MB", and returns bytes.
func ParseSize(text string) (float64, bool) { return parse(text, sizeUnits) }

// ParseDuration is [time.ParseDuration] that also takes spaces, and days such as "7d".
func ParseDuration(text string) (time.Duration, bool) {
	if days, ok := parse(text, dayUnits); ok {
		return time.Duration(min(days, maxDays) * float64(24*time.Hour)), true
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	return d, err == nil
}
