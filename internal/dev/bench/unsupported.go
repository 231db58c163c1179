//go:build !cgo || !linux

package bench

import (
	"context"

	"github.com/edged/edged/internal/base/fault"
)

// Run measures nothing in this build.
func Run(context.Context, Options) error {
	return fault.New(fault.Failed, "measuring needs DuckDB and network namespaces").Fix("Build the benchmark on Linux, with CGO_ENABLED=1.")
}
