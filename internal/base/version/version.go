// Package version names this build of edged.
package version

import "runtime/debug"

const module = "github.com/edged/edged"

// stamp is set by the linker in a release.
var stamp string

// String returns the release's version, or else the module's as the Go toolchain
// recorded it, whether edged is the program or a library of one.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
