package state

const portFile = "port"

// Port returns the one that the node took last time, or 0 if that is not known.
func (f Folder) Port() (port uint16) {
	if _, err := load(f.Path(portFile), portFile, &port); err != nil {
		return 0
	}
	return port
}

// SavePort remembers the port of a node whose config leaves it open.
func (f Folder) SavePort(port uint16) error { return store(f.Path(portFile), portFile, port) }
