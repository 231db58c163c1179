package coordinator

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

// proofPolicy bounds what proofs cost.
type proofPolicy struct {
	// Tables with fewer than minRows are not worth one.
	minRows uint64
	// A pair is not tried again for minBackoff, nor for backoffFactor times as long as its last try took.
	minBackoff    time.Duration
	backoffFactor int
}

var defaultProofPolicy = proofPolicy{minRows: 4096, minBackoff: time.Minute, backoffFactor: 100}

// prover makes [proofs] in the background, one at a time.
type prover struct {
	life   *life.Span
	policy proofPolicy
	run    func(context.Context, *queryState) (*outcome, error)

	// turn is held by the one batch of pairs that is being tried, and pending counts it and those that wait.
	turn    sync.Mutex
	pending atomic.Int32
}

// start begins on the pairs that a plan had to do without.
func (pr *prover) start(p *plan) {
	v := p.view
	var joint, single []sqlsplit.Pair
	for pair, held := range p.pairs {
		if rows, _ := pair.Size(v.tables); held || rows < pr.policy.minRows {
			continue
		}
		switch claimed := v.proofs.claim(pair); {
		case claimed && pair[0] == pair[1]:
			single = append(single, pair)
		case claimed:
			joint = append(joint, pair)
		}
	}
	// A pair of two columns settles each of them too, so those go first.
	pairs := slices.Concat(joint, single)
	if len(pairs) == 0 {
		return
	}
	pr.pending.Add(1)
	started := pr.life.Go(func() {
		defer pr.pending.Add(-1)
		pr.turn.Lock()
		defer pr.turn.Unlock()
		for _, pair := range pairs {
			began := time.Now()
			pr.prove(v, pair)
			v.proofs.backOff(pair, max(pr.policy.minBackoff, time.Duration(pr.policy.backoffFactor)*time.Since(began)))
		}
	})
	if !started {
		pr.pending.Add(-1)
	}
}

// prove runs a pair's trials, the cheapest first, until one settles it. Any failure leaves it unproven, which costs only speed.
func (pr *prover) prove(v *view, pair sqlsplit.Pair) {
	if v.proofs.get().holds(pair) {
		return
	}
	_, values := pair.Size(v.tables)
	for _, trial := range pair.Trials(values) {
		q := newQuery(query.Request{SQL: trial.SQL})
		q.Off, q.wantVersions = query.Rules{Split: sqlsplit.Shardwise, Learning: true}, true
		out, err := pr.run(pr.life, q)
		if err != nil {
			return
		}
		passed, err := readVerdict(out.Piece)
		sameShards := q.plan.view.epoch == v.epoch && !q.plan.placement.partial
		switch {
		case err != nil || !sameShards || !passed && trial.Refutes:
			return
		case passed && trial.Proves:
			v.proofs.add(pair, out.Metadata.Versions)
			return
		}
	}
}

// readVerdict reads an answer of one boolean, and closes it.
func readVerdict(answer *engine.Piece) (passed bool, err error) {
	defer answer.Data.Close()
	err = answer.ReadText(func(row []*string) error {
		passed = row[0] != nil && *row[0] == "true"
		return nil
	})
	return passed, err
}
