package site

import (
	"sync"
	"time"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/protocol"
)

// partialLife is how long a site keeps partial pieces for the next attempt, of which it is not told.
const partialLife = 10 * time.Second

// partialPiece is as much of a piece as had arrived when its attempt failed. The zero value is none.
type partialPiece struct {
	data       *spool.File
	provenance exchange.Provenance
}

func (p partialPiece) blocks() protocol.Blocks {
	if p.data == nil {
		return protocol.Blocks{}
	}
	blocks := protocol.Blocks{Size: max(headBytes, p.data.Size()/maxBlocks+1)}
	for offset := int64(0); offset+blocks.Size <= p.data.Size(); offset += blocks.Size {
		blocks.Digests = append(blocks.Digests, digestOf(p.data, offset, blocks.Size))
	}
	return blocks
}

func discard(pieces []partialPiece) {
	for _, p := range pieces {
		p.data.Close()
	}
}

// attemptKey keeps one requester's or coordinator's partial pieces from another's query.
type attemptKey struct{ id, requester, coordinator string }

// partialStore holds the partial pieces that no run has taken over.
type partialStore struct {
	mu     sync.Mutex
	pieces map[attemptKey][]partialPiece
}

func newPartialStore() *partialStore { return &partialStore{pieces: map[attemptKey][]partialPiece{}} }

func (s *partialStore) put(key attemptKey, pieces []partialPiece) {
	if len(pieces) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	discard(s.pieces[key])
	s.pieces[key] = pieces
	time.AfterFunc(partialLife, func() { discard(s.take(key)) })
}

func (s *partialStore) take(key attemptKey) []partialPiece {
	s.mu.Lock()
	defer s.mu.Unlock()
	pieces := s.pieces[key]
	delete(s.pieces, key)
	return pieces
}

func (s *partialStore) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pieces)
}

func (s *partialStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pieces := range s.pieces {
		discard(pieces)
	}
	clear(s.pieces)
}
