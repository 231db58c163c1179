package coordinator

import (
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// A join or a grouping can run shard by shard if no key is on two nodes. Nobody declares
// that: after a query that would have gained by it, the coordinator finds out, by
// queries of its own and so under the same labels. A proof holds for the versions
// of the shards that it read, and each site checks its own before relying on it.

// proofs is the pairs of keys that are proven for some versions of the shards. It never changes.
type proofs struct {
	pairs    []sqlsplit.Pair
	versions []protocol.Version
}

// holds reports whether a pair is proven. Two columns that are confined together are each confined alone.
func (p proofs) holds(pair sqlsplit.Pair) bool {
	return slices.ContainsFunc(p.pairs, func(q sqlsplit.Pair) bool { return slices.Contains(q[:], pair[0]) && slices.Contains(q[:], pair[1]) })
}

func (p proofs) without(table string) proofs {
	return proofs{
		slices.DeleteFunc(slices.Clone(p.pairs), func(q sqlsplit.Pair) bool { return sqltree.Same(q[0].Table, table) || sqltree.Same(q[1].Table, table) }),
		slices.DeleteFunc(slices.Clone(p.versions), func(v protocol.Version) bool { return sqltree.Same(v.Table, table) }),
	}
}

// with adds a pair that was proven on some versions, and drops what rested on others.
func (p proofs) with(pair sqlsplit.Pair, versions []protocol.Version) proofs {
	for _, v := range versions {
		if slices.ContainsFunc(p.versions, func(old protocol.Version) bool { return old.Node == v.Node && old.Table == v.Table && old != v }) {
			p = p.without(v.Table)
		}
	}
	return proofs{append(slices.Clip(p.pairs), pair), ordered.Union(p.versions, versions)}
}

// visibleTo drops the proofs that read a column which m may not. A plan shows which proofs hold.
func (p proofs) visibleTo(m privacy.Member, tables catalog.Catalog) proofs {
	for _, pair := range p.pairs {
		for _, key := range pair {
			if !keyProvenance(tables, key).Label.Admits(m) {
				p = p.without(key.Table)
			}
		}
	}
	return p
}

// keyProvenance returns the provenance of what is derived from all of a column.
func keyProvenance(tables catalog.Catalog, key sqlsplit.Key) exchange.Provenance {
	t := tables.Table(key.Table)
	provenance := exchange.Provenance{Tables: []string{t.Name}}
	for _, part := range t.Parts {
		for _, cp := range part.Copies {
			provenance.Label = provenance.Label.Join(part.Policy(cp.Node).Of(key.Column))
		}
	}
	return provenance
}

// proofStore holds what is proven of one epoch's tables, and what is being tried.
type proofStore struct {
	mu     sync.Mutex
	proven proofs
	// next holds when each pair may be tried again. It is zero while one is being tried.
	next map[sqlsplit.Pair]time.Time
}

func newProofStore() *proofStore { return &proofStore{next: map[sqlsplit.Pair]time.Time{}} }

func (s *proofStore) get() proofs {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proven
}

func (s *proofStore) add(pair sqlsplit.Pair, versions []protocol.Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proven = s.proven.with(pair, versions)
}

// forget drops the proofs of a table whose rows have changed.
func (s *proofStore) forget(table string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proven = s.proven.without(table)
}

// claim reports whether the caller is the one to try a pair now. If so, it must call backOff afterwards.
func (s *proofStore) claim(pair sqlsplit.Pair) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next, tried := s.next[pair]; tried && (next.IsZero() || time.Now().Before(next)) {
		return false
	}
	s.next[pair] = time.Time{}
	return true
}

func (s *proofStore) backOff(pair sqlsplit.Pair, backoff time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next[pair] = time.Now().Add(backoff)
}
