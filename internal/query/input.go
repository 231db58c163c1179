package query

import (
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/shards"
)

// LocalTable is a table at the coordinator that only one statement can read.
type LocalTable struct {
	engine.Input
	Provenance exchange.Provenance
}

// LogRange is some events of one node's part of a stream.
type LogRange struct {
	Node, Stream string
	shards.Cut
}
