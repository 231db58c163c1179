package config

import "slices"

// KeepFixed gives c the running node's value for each key that is only read at
// start, and returns those keys whose value in c was different.
func (c *Config) KeepFixed(running *Config) (changed []string) {
	if c.Listen != running.Listen {
		changed, c.Listen = append(changed, "listen"), running.Listen
	}
	if !slices.Equal(c.Advertise, running.Advertise) {
		changed, c.Advertise = append(changed, "advertise"), running.Advertise
	}
	if c.MDNS != running.MDNS {
		changed, c.MDNS = append(changed, "mdns"), running.MDNS
	}
	if c.MemoryLimit != running.MemoryLimit {
		changed, c.MemoryLimit = append(changed, "memory_limit"), running.MemoryLimit
	}
	return changed
}
