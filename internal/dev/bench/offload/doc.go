// Package offload holds the benchmarks of jobs. They run real daemons over shaped
// links, and check every output. A job is timed from its command's start. Unless a benchmark
// says otherwise, the initiator takes no work.
package offload
