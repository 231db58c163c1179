// Package offload holds the benchmarks of jobs. They run real daemons over shaped
// links, and check every output.
package offload
