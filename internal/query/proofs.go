package query

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A join can run shard by shard if no key is on two nodes. Nobody declares that:
// after a query that would have gained by it, the coordinator finds out, by
// queries of its own and so under the same labels. A proof holds for the versions
// of the shards that it read, and each site checks its own before relying on it.

// proofPolicy bounds what proofs cost.
type proofPolicy struct {
	// Tables with fewer rows than least are not worth one.
	least uint64
	// A pair is not tried again for rest, nor for share times as long as its last try took.
	rest  time.Duration
	share int
}

var defaultProofPolicy = proofPolicy{least: 4096, rest: time.Minute, share: 100}

// proven is the pairs that hold for some versions of the shards. It is immutable.
type proven struct {
	pairs    []sqlsplit.Pair
	versions []version
}

// holds reports whether a pair is proven. Two columns that are confined together are each confined alone.
func (p proven) holds(pair sqlsplit.Pair) bool {
	return slices.ContainsFunc(p.pairs, func(q sqlsplit.Pair) bool { return slices.Contains(q[:], pair[0]) && slices.Contains(q[:], pair[1]) })
}

func (p proven) without(table string) proven {
	return proven{
		slices.DeleteFunc(slices.Clone(p.pairs), func(q sqlsplit.Pair) bool { return sqltree.Same(q[0].Table, table) || sqltree.Same(q[1].Table, table) }),
		slices.DeleteFunc(slices.Clone(p.versions), func(v version) bool { return sqltree.Same(v.Table, table) }),
	}
}

// with adds a pair that was proven on some versions, and drops what rested on others.
func (p proven) with(pair sqlsplit.Pair, versions []version) proven {
	for _, v := range versions {
		if slices.ContainsFunc(p.versions, func(old version) bool { return old.Node == v.Node && old.Table == v.Table && old != v }) {
			p = p.without(v.Table)
		}
	}
	return proven{append(slices.Clip(p.pairs), pair), united(p.versions, versions)}
}

// proofs is what is known of one view's tables.
type proofs struct {
	mu    sync.Mutex
	known proven
	// next holds when each pair may be tried again. It is zero while one is being tried.
	next map[sqlsplit.Pair]time.Time
}

func (ps *proofs) get() proven {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.known
}

func (ps *proofs) change(f func(proven) proven) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.known = f(ps.known)
}

// claim reports whether the caller is the one to try a pair now.
func (ps *proofs) claim(pair sqlsplit.Pair) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if next, tried := ps.next[pair]; tried && (next.IsZero() || time.Now().Before(next)) {
		return false
	}
	ps.next[pair] = time.Time{}
	return true
}

func (ps *proofs) release(pair sqlsplit.Pair, rest time.Duration) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.next[pair] = time.Now().Add(rest)
}

// proveLater starts on the pairs that a plan had to do without.
func (s *Service) proveLater(p *plan) {
	v := p.view
	pairs := slices.DeleteFunc(slices.Collect(maps.Keys(p.asked)), func(pair sqlsplit.Pair) bool {
		rows, _ := pair.Size(v.tables)
		return p.asked[pair] || rows < s.policy.least || !v.proofs.claim(pair)
	})
	if len(pairs) == 0 {
		return
	}
	ctx, done, err := s.begin(context.Background())
	if err != nil {
		return
	}
	s.unproven.Add(1)
	go func() {
		defer done()
		defer s.unproven.Add(-1)
		s.proving.Lock()
		defer s.proving.Unlock()
		// A pair of two columns settles each of them too, so those go first.
		for _, single := range []bool{false, true} {
			for _, pair := range pairs {
				if single == (pair[0] == pair[1]) {
					start := time.Now()
					s.prove(ctx, v, pair)
					v.proofs.release(pair, max(s.policy.rest, time.Duration(s.policy.share)*time.Since(start)))
				}
			}
		}
	}()
}

// prove leaves a pair unproven on any failure, which costs only speed.
func (s *Service) prove(ctx context.Context, v *view, pair sqlsplit.Pair) {
	if v.proofs.get().holds(pair) {
		return
	}
	_, values := pair.Size(v.tables)
	for _, trial := range pair.Trials(values) {
		p, out, err := s.attempt(ctx, &statement{Request: Request{SQL: trial.SQL}, off: switches{split: sqlsplit.Shardwise, learning: true}, witness: true}, true)
		if err != nil {
			return
		}
		passed := false
		err = out.rows.ReadText(func(row []*string) error {
			passed = row[0] != nil && *row[0] == "true"
			return nil
		})
		out.rows.Data.Close()
		switch {
		case err != nil || p.view.views != v.views || p.partial || !passed && trial.Refutes:
			return
		case passed && trial.Proves:
			v.proofs.change(func(known proven) proven { return known.with(pair, out.Versions) })
			return
		}
	}
}
