// Package streams holds the benchmarks of streams and continuous queries. Each runs real
// daemons, checks its answers, and reports their processor time. Run them once each:
//
//	go test ./internal/dev/bench/streams -run '^$' -bench . -benchtime 1x -timeout 0
//
// These flags may follow:
//
//	-size F        multiplies each benchmark's size, as its comment says
//	-edged FILE    runs that build, to compare two
//	-ekuiper FILE  runs that kuiperd beside edged, in BenchmarkAlerts; $EKUIPER is the default
//	-perf FOLDER   saves the daemon's profile there, for `perf report -i FILE`
//
// Those with a broker need Mosquitto, and those with several nodes need root.
package streams
