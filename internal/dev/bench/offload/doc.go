// Package offload holds the benchmarks of jobs. They run real daemons over shaped
// links, and check every output. docs/performance.md has the method.
package offload
