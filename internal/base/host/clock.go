package host

import (
	"crypto/rand"
	"encoding/hex"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/clock"
)

// bootID names this boot. Where the kernel does not tell, each process counts as a boot of its own.
var bootID = sync.OnceValue(func() (id [16]byte) {
	text, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	digits := strings.ReplaceAll(strings.TrimSpace(string(text)), "-", "")
	if parsed, err := hex.DecodeString(digits); err == nil && len(parsed) == len(id) {
		return [16]byte(parsed)
	}
	rand.Read(id[:])
	return id
})

// Clock is this machine's [clock.Clock].
func Clock() clock.Reading {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // every kernel that Go runs on has it
	// Round(0) drops the monotonic part, which would stand in for the time of day in sums.
	return clock.Reading{Wall: time.Now().Round(0), Boot: bootID(), Uptime: time.Duration(uptime.Nano())}
}
