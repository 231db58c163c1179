package mesh

// WithVersion returns cfg for a node that speaks another protocol version.
func WithVersion(cfg Config, version int) Config {
	cfg.version = version
	return cfg
}

// MaxStrangers is the number of unadmitted connections that a node keeps.
const MaxStrangers = maxStrangers
