//go:build cgo

package sqlitefile

import (
	_ "modernc.org/sqlite" // registers the driver
	"modernc.org/sqlite/vfs"
)

// register gives a fileSystem the name by which a connection asks for it.
func register(files fileSystem) (name string, unregister func(), err error) {
	name, system, err := vfs.New(files)
	return name, func() { _ = system.Close() }, err // fails only while a connection is open
}
