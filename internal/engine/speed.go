package engine

import (
	"math"
	"runtime"

	"github.com/edged/edged/internal/base/host"
)

// stepsPerRow is how many steps of the host's trial take as long as DuckDB spends
// on a row in a typical scan, join or grouping.
const stepsPerRow = 16

// threadMemory is what a thread of DuckDB needs in order to spill a large join or sort.
const threadMemory = 40 << 20

// threadsFor returns how many a statement may use. A small container on a large
// machine has more cores than memory for them.
func threadsFor(memory uint64) int {
	return int(max(min(memory/threadMemory, uint64(runtime.GOMAXPROCS(0)), uint64(math.Ceil(host.Cores()))), 1))
}

// measureSpeed returns the rows that this node processes in a second, rounded to
// a power of two so that like machines come out alike.
func measureSpeed(threads int) float64 {
	cores := min(float64(threads), host.Cores())
	return math.Exp2(math.Round(math.Log2(host.Speed() * 1e6 / stepsPerRow * cores)))
}
