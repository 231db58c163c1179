package daemon

import (
	"os"
	"runtime/debug"

	"github.com/edged/edged/internal/base/host"
)

// limitHeap has Go collect sooner as it nears half of the machine's memory. It would otherwise grow to twice
// what is live, and leave DuckDB nothing below the ceiling that they share. GOMEMLIMIT overrides this.
func limitHeap() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(host.Memory() / 2))
	}
}
