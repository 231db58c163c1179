package config

import "slices"

// KeepFixed gives c the running node's value for each key that is only read at
// start, and returns those keys whose value in c was different.
func (c *Config) KeepFixed(running *Config) (changed []string) {
	note := func(key string, differs bool) {
		if differs {
			changed = append(changed, key)
		}
	}
	now, was := &c.Listeners, running.Listeners
	// Another certificate takes effect at once, but not the change from none or to none.
	togglesTLS := (now.Cert == "") != (was.Cert == "")

	note("listen", c.Listen != running.Listen)
	note("advertise", !slices.Equal(c.Advertise, running.Advertise))
	note("mdns", c.MDNS != running.MDNS)
	note("memory_limit", c.MemoryLimit != running.MemoryLimit)
	note("http_listen", now.HTTP != was.HTTP)
	note("pg_listen", now.PG != was.PG)
	note("tls_cert", togglesTLS)

	c.Listen, c.Advertise, c.MDNS, c.MemoryLimit = running.Listen, running.Advertise, running.MDNS, running.MemoryLimit
	now.HTTP, now.PG = was.HTTP, was.PG
	if togglesTLS {
		now.Cert, now.Key = was.Cert, was.Key
	}
	return changed
}
