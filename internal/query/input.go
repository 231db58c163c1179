package query

import (
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
)

// LocalTable is a table at the coordinator that only one statement can read.
type LocalTable struct {
	engine.Input
	Provenance exchange.Provenance
}
