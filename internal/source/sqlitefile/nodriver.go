//go:build !cgo

package sqlitefile

import "errors"

// A build with no SQL engine serves no tables, so it leaves SQLite's megabytes out.
func register(fileSystem) (string, func(), error) {
	return "", nil, errors.New("this build cannot read SQLite files")
}
