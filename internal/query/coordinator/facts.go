package coordinator

import (
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// maxFacts is how many row counts of finished queries a node remembers, in memory.
const maxFacts = 4096

// factCache holds what finished queries have shown of rows and bytes, which corrects later estimates.
type factCache struct {
	cache *lru.Cache[string, sqlsplit.Fact]
}

func newFactCache() *factCache { return &factCache{newCache[string, sqlsplit.Fact](maxFacts)} }

// of returns the facts from one requester's queries. Facts are data, and show in the estimates of any plan that
// draws on them. So they are kept by name and clearance, and a member whose clearance changes starts afresh.
func (f *factCache) of(requester privacy.Member) requesterFacts {
	return requesterFacts{f.cache, fmt.Sprint(requester) + ":"}
}

type requesterFacts struct {
	cache  *lru.Cache[string, sqlsplit.Fact]
	prefix string
}

// Get implements [sqlsplit.Facts].
func (f requesterFacts) Get(signature string) (sqlsplit.Fact, bool) {
	return f.cache.Get(f.prefix + signature)
}

func (f requesterFacts) add(signature string, fact sqlsplit.Fact) {
	f.cache.Add(f.prefix+signature, fact)
}

// noFacts leaves the planner to its estimates.
type noFacts struct{}

// Get implements [sqlsplit.Facts].
func (noFacts) Get(string) (sqlsplit.Fact, bool) { return sqlsplit.Fact{}, false }

// factRecorder notes the facts that a plan draws on.
type factRecorder struct {
	source sqlsplit.Facts
	given  map[string]sqlsplit.Fact
}

// Get keeps to its first answer, whatever other queries learn in the meantime.
func (r factRecorder) Get(signature string) (sqlsplit.Fact, bool) {
	fact, ok := r.given[signature]
	if !ok {
		fact, _ = r.source.Get(signature)
		r.given[signature] = fact
	}
	return fact, fact.Value > 0
}
