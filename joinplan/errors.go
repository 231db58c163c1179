package joinplan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/privacy"
)

// ErrUnreachable is wrapped by the error for a problem that the labels allow,
// but that missing links or sites with no speed leave without a plan.
var ErrUnreachable = errors.New("no plan reaches the data")

// Refusal is the error for a problem that the labels leave without a plan.
type Refusal struct {
	// Denials lists every shard whose label the requester does not satisfy.
	// With NoSite it lists the same for each site that has a speed, starting
	// with the site that has the fewest.
	Denials []Denial
	// NoSite says that the requester may see the answer but runs no step, and
	// that no site that does may see all the data.
	NoSite bool
}

// Denial says that Member does not satisfy the Label of a shard.
type Denial struct {
	// Relation and Shard are their Names in the problem.
	Relation, Shard string
	Label           privacy.Label
	Member          privacy.Member
}

func (r *Refusal) Error() string {
	const shown = 4
	var why []string
	for _, d := range r.Denials[:min(shown, len(r.Denials))] {
		why = append(why, fmt.Sprintf("%s may not see %s (shard %s): it %s",
			d.Member.Name, d.Relation, d.Shard, d.Label.Shortfall(d.Member)))
	}
	if more := len(r.Denials) - shown; more > 0 {
		why = append(why, fmt.Sprintf("and %d more", more))
	}
	if r.NoSite {
		return "no site may compute the answer: " + strings.Join(why, "; ")
	}
	return strings.Join(why, "; ")
}

// obstacle returns the reason, if one shows without a search, why there is no
// plan. It finds every refusal: a site that may finish the query may also run
// all the rest, so past this point only links can be at fault.
func obstacle(p *Problem, net *network) error {
	if denied := denials(p.Query, p.Sites[p.Requester].Member); len(denied) > 0 {
		return &Refusal{Denials: denied}
	}
	if net.computing == 0 {
		return fmt.Errorf("%w: no site can run a step", ErrUnreachable)
	}
	finishers := net.computing
	var lost error
	eachShard(p.Query, func(r *Relation, s *Shard) {
		finishers = net.admitted(s.Label, finishers)
		if lost == nil && maskOf(s.Copies)&net.usable == 0 {
			lost = fmt.Errorf("%w: no site that holds %s (shard %s) can be asked to read it", ErrUnreachable, r.Name, s.Name)
		}
	})
	if finishers != 0 || soleShard(p.Query) {
		return lost
	}
	var bySite [][]Denial
	for s := range net.computing.all() {
		bySite = append(bySite, denials(p.Query, p.Sites[s].Member))
	}
	slices.SortStableFunc(bySite, func(a, b []Denial) int { return cmp.Compare(len(a), len(b)) })
	return &Refusal{Denials: slices.Concat(bySite...), NoSite: true}
}

// denials lists a shard once, however often the query reads it under one name and label.
func denials(b *Block, m privacy.Member) (denied []Denial) {
	seen := map[[3]string]bool{}
	eachShard(b, func(r *Relation, s *Shard) {
		if s.Label.Admits(m) {
			return
		}
		if id := [3]string{r.Name, s.Name, s.Label.String()}; !seen[id] {
			seen[id] = true
			denied = append(denied, Denial{Relation: r.Name, Shard: s.Name, Label: s.Label, Member: m})
		}
	})
	return denied
}

func eachShard(b *Block, visit func(*Relation, *Shard)) {
	for _, relations := range [][]Relation{b.Relations, b.Inputs} {
		for i := range relations {
			r := &relations[i]
			if r.Block != nil {
				eachShard(r.Block, visit)
			}
			for j := range r.Shards {
				visit(r, &r.Shards[j])
			}
		}
	}
}

// soleShard reports whether the block reads one shard and nothing else, so
// that a holder may finish it without receiving anything.
func soleShard(b *Block) bool {
	if len(b.Relations)+len(b.Inputs) != 1 {
		return false
	}
	only := b.Relations
	if len(only) == 0 {
		only = b.Inputs
	}
	return len(only[0].Shards) == 1 || only[0].Block != nil && soleShard(only[0].Block)
}
