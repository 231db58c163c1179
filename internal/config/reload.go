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
	now, was := &c.Listeners, running.Listeners
	if now.HTTP != was.HTTP {
		changed, now.HTTP = append(changed, "http_listen"), was.HTTP
	}
	if now.PG != was.PG {
		changed, now.PG = append(changed, "pg_listen"), was.PG
	}
	// Another certificate takes effect at once, but not the change from none or to none.
	if (now.Cert == "") != (was.Cert == "") {
		changed, now.Cert, now.Key = append(changed, "tls_cert"), was.Cert, was.Key
	}
	return changed
}
