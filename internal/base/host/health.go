package host

import (
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// Available returns the bytes of the machine's memory that programs could still have without swapping.
func Available() uint64 { return available(root) }

func available(files fs.FS) uint64 {
	_, rest, _ := strings.Cut(read(files, "proc/meminfo"), "MemAvailable:")
	kibibytes, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return uint64(number(kibibytes)) << 10
}

// ClockIsKept reports whether a time server keeps the clock, by the kernel's estimate of its error.
func ClockIsKept() bool {
	// The estimate grows while nothing corrects the clock, and stops at this many microseconds.
	const unknown = 16_000_000
	var clock unix.Timex // with no mode set, it is only read
	_, err := unix.Adjtimex(&clock)
	return err == nil && clock.Maxerror < unknown
}
