package engine

import (
	"math"
	"runtime"

	"github.com/edged/edged/internal/host"
)

// stepsPerRow is how many steps of the host's trial take as long as DuckDB spends
// on a row in a typical scan, join or grouping.
const stepsPerRow = 16

// measureSpeed returns the rows that this node processes in a second, rounded to
// a power of two so that like machines come out alike. GOMAXPROCS alone would
// take half a core's quota for two cores.
func measureSpeed() float64 {
	cores := min(float64(runtime.GOMAXPROCS(0)), host.Cores())
	return math.Exp2(math.Round(math.Log2(host.Speed() * 1e6 / stepsPerRow * cores)))
}
