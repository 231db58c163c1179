// Package host tells facts about this machine, or about the container that holds
// this process: its speed, cores, memory, temperature, load, clocks and time zone.
package host

import (
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/pbnjay/memory"
	"golang.org/x/sys/unix"
)

// maxCelsius is more than a working chip reaches, so a sensor that says more is broken.
const maxCelsius = 150

var root = os.DirFS("/")

// Cores returns how many cores this process may use. A quota can make it a fraction.
func Cores() float64 {
	cores := float64(runtime.NumCPU())
	if set, ok := affinity(); ok {
		cores = float64(set.Count())
	}
	if q, ok := findQuota(root); ok {
		return min(cores, q.cores)
	}
	return cores
}

func affinity() (set unix.CPUSet, ok bool) {
	err := unix.SchedGetaffinity(os.Getpid(), &set)
	return set, err == nil
}

// Memory returns the bytes of the machine's memory, or of the container's if that is less.
func Memory() uint64 {
	if limit, err := memlimit.FromCgroup(); err == nil {
		return min(limit, memory.TotalMemory())
	}
	return memory.TotalMemory()
}

// Temperature returns that of the hottest sensor in °C, or 0 if there is none.
func Temperature() float64 { return temperature(root) }

func temperature(files fs.FS) (hottest float64) {
	sensors, _ := fs.Glob(files, "sys/class/thermal/thermal_zone*/temp") // only a bad pattern is an error
	for _, sensor := range sensors {
		if celsius := number(read(files, sensor)) / 1000; celsius <= maxCelsius {
			hottest = max(hottest, celsius)
		}
	}
	return hottest
}

// read returns a file's text, or "" where this kernel has no such file.
func read(files fs.FS, path string) string {
	text, _ := fs.ReadFile(files, path)
	return strings.TrimSpace(string(text))
}

// number returns 0 for what is not one, such as the "max" and "-1" that mean no limit.
func number(text string) float64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return float64(n)
}
