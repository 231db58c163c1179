// Package listeners holds the benchmarks of a daemon's HTTP and PostgreSQL listeners, beside its control socket.
package listeners
