package dist

import (
	"debug/elf"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/fault"
)

const olderRemedy = "Build the release on Debian 12."

// The packages of Debian 12 that hold the libraries which the binary may load.
const (
	libc   = "libc6 (>= 2.36)"
	libcxx = "libstdc++6 (>= 12)"
	libgcc = "libgcc-s1 (>= 12)"
)

var packageOf = map[string]string{
	"libc.so.6": libc, "libm.so.6": libc, "libresolv.so.2": libc, "libdl.so.2": libc, "libpthread.so.0": libc,
	"ld-linux-x86-64.so.2": libc, "ld-linux-aarch64.so.1": libc,
	"libstdc++.so.6": libcxx, "libgcc_s.so.1": libgcc,
}

// newest has the last version in Debian 12 of each family of symbols.
var newest = map[string][]int{"GLIBC": {2, 36}, "GLIBCXX": {3, 4, 30}, "CXXABI": {1, 3, 13}, "GCC": {12, 0, 0}}

// dependencies returns the packages that a binary needs, or why Debian 12 cannot run it.
func dependencies(binary string) ([]string, error) {
	f, err := elf.Open(binary)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	libraries, err := f.ImportedLibraries()
	if err != nil || len(libraries) == 0 {
		return nil, err
	}
	needs, err := f.DynamicVersionNeeds()
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, library := range needs {
		for _, need := range library.Needs {
			versions = append(versions, need.Dep)
		}
	}
	return packagesFor(libraries, versions)
}

// packagesFor takes names of libraries, and versions of symbols such as GLIBC_2.34.
func packagesFor(libraries, versions []string) ([]string, error) {
	for _, version := range versions {
		if !inDebian12(version) {
			return nil, fault.New(fault.Failed, "the binary needs %s, which Debian 12 lacks", version).Fix(olderRemedy)
		}
	}
	packages := map[string]bool{}
	for _, library := range libraries {
		name, known := packageOf[library]
		if !known {
			return nil, fault.New(fault.Failed, "the binary needs %s, which its package does not depend on", library).Fix("Add it to internal/dev/dist/libraries.go.")
		}
		packages[name] = true
	}
	return slices.Sorted(maps.Keys(packages)), nil
}

func inDebian12(version string) bool {
	family, digits, _ := strings.Cut(version, "_")
	var number []int
	for part := range strings.SplitSeq(digits, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return false
		}
		number = append(number, n)
	}
	return slices.Compare(number, newest[family]) <= 0
}
