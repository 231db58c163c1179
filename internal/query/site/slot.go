package site

import (
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/protocol"
)

// Output is a piece, and what it was made from.
type Output struct {
	Piece      *engine.Piece
	Provenance exchange.Provenance
	Metadata   protocol.Metadata
}

// derive notes another input that the output is made from.
func (o *Output) derive(provenance exchange.Provenance, metadata protocol.Metadata) {
	o.Provenance = o.Provenance.Join(provenance)
	o.Metadata = o.Metadata.Union(metadata)
}

// slot is where a piece is awaited.
type slot struct {
	// local says that a fragment here makes the piece. If not, from is the site that sends it.
	local bool
	from  string
	// claimed is set, under the registry's lock, by the transfer that fills the slot.
	claimed bool
	// The piece belongs to the slot from its first byte, and is whole once filled is closed.
	Output
	filled chan struct{}
}

func newSlot(from string) *slot { return &slot{from: from, filled: make(chan struct{})} }

func newLocalSlot() *slot { return &slot{local: true, filled: make(chan struct{})} }

func (sl *slot) whole() bool {
	select {
	case <-sl.filled:
		return true
	default:
		return false
	}
}

// slots holds those of a run, by fragment. The map never changes.
type slots map[int]*slot

func (all slots) allWhole() bool {
	for _, sl := range all {
		if !sl.whole() {
			return false
		}
	}
	return true
}

// received returns the whole pieces from other sites.
func (all slots) received() map[int]Output {
	outputs := map[int]Output{}
	for id, sl := range all {
		if !sl.local && sl.whole() {
			outputs[id] = sl.Output
		}
	}
	return outputs
}

// free closes every piece but keep and those that are worth resuming, which it returns.
func (all slots) free(keep *engine.Piece) (resumable []partialPiece) {
	spared := map[*engine.Piece]bool{nil: true, keep: true}
	for _, sl := range all {
		if !spared[sl.Piece] && !sl.local && sl.Piece.Data.Size() >= minParcel {
			spared[sl.Piece] = true
			resumable = append(resumable, partialPiece{sl.Piece.Data, sl.Provenance})
		}
	}
	// A second pass, since a fragment that only forwards a piece shares it with the slot that received it.
	for _, sl := range all {
		if !spared[sl.Piece] {
			sl.Piece.Data.Close()
		}
	}
	return resumable
}
