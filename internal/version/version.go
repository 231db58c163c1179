// Package version names this build of edged.
package version

import "runtime/debug"

const module = "github.com/edged/edged"

// String returns the module's version, as the Go toolchain stamped it, whether
// edged is the program or a library of one.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
