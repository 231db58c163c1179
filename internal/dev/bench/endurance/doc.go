// Package endurance holds the benchmarks of a node that is left alone: one whose
// source dies, one that is asked too much at once, and one that is asked for long.
package endurance
