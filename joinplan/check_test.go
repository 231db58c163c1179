package joinplan_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// checker walks a plan, and derives every field of every step from the problem.
type checker struct {
	testing.TB
	p       *joinplan.Problem
	outputs map[*joinplan.Step]output
	// features names what the plan makes use of.
	features map[string]bool
}

// check fails the test unless the plan is well formed, keeps to the labels and
// takes the time that it says. It returns the plan's features.
func check(t testing.TB, p *joinplan.Problem, plan *joinplan.Plan) map[string]bool {
	c := &checker{t, p, map[*joinplan.Step]output{}, map[string]bool{}}
	c.finish(plan.Root, p.Query)
	c.require(plan.Root.Label.Admits(p.Sites[p.Requester].Member), plan.Root, "the requester may not see the answer")
	c.require(lasts(plan.Time, arrival(p, p.Requester, c.outputs[plan.Root])), plan.Root, "wrong response time")

	var holders set
	for s := range c.outputs {
		if s.Op == joinplan.OpScan {
			holders |= setOf(s.Relation.Shards[s.Shard].Copies...)
		}
	}
	for s := range c.outputs {
		c.note("third site", s.Op == joinplan.OpJoin && s.Site != p.Requester && holders != 0 && !holders.has(s.Site))
	}
	return c.features
}

func lasts(d time.Duration, seconds float64) bool {
	return near(d.Seconds(), min(seconds, time.Duration(math.MaxInt64).Seconds()))
}

func (c *checker) require(ok bool, s *joinplan.Step, fault string) {
	if !ok {
		c.Fatalf("%s: %+v", fault, *s)
	}
}

func (c *checker) note(feature string, used bool) {
	if used {
		c.features[feature] = true
	}
}

// step checks what all steps have in common, once its inputs are checked.
func (c *checker) step(s *joinplan.Step, b *joinplan.Block, op joinplan.Op, inputs int, rows, bytes float64) {
	c.require(s.Op == op && s.Block == b && len(s.Inputs) == inputs, s, "wrong operation, block or inputs")
	c.require(near(s.Rows, rows) && near(s.Bytes, bytes), s, "wrong size")
	_, seen := c.outputs[s]
	c.require(!seen, s, "used twice")

	member, work := c.p.Sites[s.Site].Member, rows
	var label privacy.Label
	if op == joinplan.OpScan {
		shard := s.Relation.Shards[s.Shard]
		label, work = shard.Label, work+shard.Scanned
	}
	var outputs []output
	var senders set
	for _, in := range s.Inputs {
		out, checked := c.outputs[in]
		c.require(checked, s, "an input from outside the plan")
		label, outputs = label.Join(in.Label), append(outputs, out)
		if in.Site != s.Site {
			c.require(in.Label.Admits(member), s, "receives what its site may not see")
			c.note("shared link", senders.has(in.Site))
			senders |= setOf(in.Site)
		}
	}
	c.require(reflect.DeepEqual(s.Label.Join(privacy.Label{}), label.Join(privacy.Label{})), s, "wrong label")
	if !label.Admits(member) {
		own := op == joinplan.OpScan || op == joinplan.OpPartial || op == joinplan.OpReduce || op == joinplan.OpFinish && readsOneShard(b)
		c.require(own, s, "runs at a site that the label forbids")
		c.note("holder below its label", op != joinplan.OpScan)
	}
	ready := readyAt(c.p, s.Site, work, outputs...)
	c.require(!math.IsInf(ready, 1), s, "needs a missing link, or a site with no speed")
	c.require(lasts(s.Ready, ready), s, "wrong time")
	c.outputs[s] = output{s.Site, rows, bytes, ready}
}

func (c *checker) finish(s *joinplan.Step, b *joinplan.Block) {
	joined := min(len(b.Relations), 1)
	c.require(len(s.Inputs) == joined+len(b.Inputs), s, "wrong number of inputs")
	if joined > 0 {
		applied := make([]int, len(b.Predicates))
		rels := c.join(s.Inputs[0], b, applied)
		c.require(rels.size() == len(b.Relations), s, "a relation is missing")
		c.require(!slices.ContainsFunc(applied, func(n int) bool { return n != 1 }), s, "a predicate is not applied exactly once")
	}
	for i := range b.Inputs {
		c.relation(s.Inputs[joined+i], b, &b.Inputs[i], inputWidth(&b.Inputs[i]), nil)
		c.note("input", true)
	}
	c.step(s, b, joinplan.OpFinish, len(s.Inputs), b.Rows, bytesOf(b.Rows, b.Width))
}

// join returns the relations under s, and counts the predicates applied.
func (c *checker) join(s *joinplan.Step, b *joinplan.Block, applied []int) set {
	if s.Op != joinplan.OpJoin {
		return c.leaf(s, b, nil)
	}
	c.require(len(s.Inputs) == 2, s, "a join takes two inputs")
	var sides [2]set
	if keys, side := keysUnder(s); keys == nil {
		sides = [2]set{c.join(s.Inputs[0], b, applied), c.join(s.Inputs[1], b, applied)}
	} else {
		source := s.Inputs[1-side]
		sides[1-side] = c.join(source, b, applied)
		rows, _ := keysOf(keys.Key, source.Rows)
		c.step(keys, b, joinplan.OpKeys, 1, rows, bytesOf(rows, keys.Key.Width))
		sides[side] = c.leaf(s.Inputs[side], b, keys)
		c.require(!c.p.NoKeyFilters && keys.Inputs[0] == source && keys.Site == source.Site, keys, "not the keys of the other input")
		c.require(sides[1-side].has(keys.Key.From) && sides[side] == setOf(keys.Key.To), keys, "keys of the wrong relations")
		c.require(len(keys.Predicates) == 1 && slices.Contains(s.Predicates, keys.Predicates[0]), keys, "not a predicate of its join")
		c.require(indexOf(b.Predicates[keys.Predicates[0]].Keys, keys.Key) >= 0, keys, "not a key of its predicate")
		c.note("keys of a join", source.Op == joinplan.OpJoin)
	}
	rels := sides[0] | sides[1]
	c.require(sides[0]&sides[1] == 0, s, "a relation is joined twice")
	c.require(mayJoin(b, sides[0], sides[1]), s, "an attached relation is out of place")
	for i, p := range b.Predicates {
		due := applied[i] == 0 && rels.covers(setOf(p.Relations...))
		c.require(due == slices.Contains(s.Predicates, i), s, "not the predicates that are due")
		c.note("wide predicate", len(p.Relations) > 2)
	}
	for _, i := range s.Predicates {
		applied[i]++
	}
	c.note("attached", attachedAlone(b, sides[1]) != nil)
	c.note("bushy", sides[0].size() > 1 && sides[1].size() > 1)
	c.note("cross product", len(s.Predicates) == 0)
	rows := joinRows(b, rels)
	c.step(s, b, joinplan.OpJoin, 2, rows, bytesOf(rows, joinWidth(b, rels)))
	return rels
}

// keysUnder returns the keys that reduce an input of a join, and that input's index.
func keysUnder(join *joinplan.Step) (*joinplan.Step, int) {
	for side, in := range join.Inputs {
		parts := []*joinplan.Step{in}
		if in.Op == joinplan.OpUnion {
			parts = in.Inputs
		}
		for _, part := range parts {
			if part.Op == joinplan.OpReduce {
				return part.Inputs[1], side
			}
		}
	}
	return nil, 0
}

func indexOf[T any](list []T, element *T) int {
	for i := range list {
		if &list[i] == element {
			return i
		}
	}
	return -1
}

func (c *checker) leaf(s *joinplan.Step, b *joinplan.Block, keys *joinplan.Step) set {
	i := indexOf(b.Relations, s.Relation)
	c.require(i >= 0, s, "not a relation of the block")
	c.relation(s, b, s.Relation, joinWidth(b, setOf(i)), keys)
	return setOf(i)
}

func (c *checker) relation(s *joinplan.Step, b *joinplan.Block, r *joinplan.Relation, width float64, keys *joinplan.Step) {
	if r.Block != nil || len(r.Shards) == 1 {
		c.part(s, b, r, 0, width, keys)
		return
	}
	c.require(s.Relation == r && len(s.Inputs) == len(r.Shards), s, "not one input for each shard")
	var rows, bytes float64
	for i, in := range s.Inputs {
		c.part(in, b, r, i, width, keys)
		c.require((in.Op == joinplan.OpPartial) == (s.Inputs[0].Op == joinplan.OpPartial), s, "only some shards are partial")
		c.note("some shards reduced", (in.Op == joinplan.OpReduce) != (s.Inputs[0].Op == joinplan.OpReduce))
		rows, bytes = rows+in.Rows, bytes+in.Bytes
	}
	c.note("shards", len(r.Shards) > 1)
	c.note("empty table", len(r.Shards) == 0)
	c.step(s, b, joinplan.OpUnion, len(r.Shards), rows, bytes)
}

func (c *checker) part(s *joinplan.Step, b *joinplan.Block, r *joinplan.Relation, shard int, width float64, keys *joinplan.Step) {
	c.require(s.Relation == r && s.Shard == shard, s, "wrong relation or shard")
	switch {
	case s.Op == joinplan.OpReduce:
		in := s.Inputs[0]
		c.require(s.Inputs[1] == keys && s.Key == keys.Key && slices.Equal(s.Predicates, keys.Predicates), s, "wrong keys")
		c.require(in.Site == s.Site && in.Op != joinplan.OpPartial, s, "not beside its scan or block")
		c.part(in, b, r, shard, width, nil)
		_, kept := keysOf(s.Key, keys.Rows)
		c.step(s, b, joinplan.OpReduce, 2, in.Rows*kept, in.Bytes*kept)
		c.note("key filter", true)
		c.note("reduced block", r.Block != nil)
	case s.Op == joinplan.OpPartial:
		in := s.Inputs[0]
		c.require(b.Partial != nil && r == &b.Relations[0] && in.Op == joinplan.OpScan && in.Site == s.Site, s, "misplaced partial step")
		c.part(in, b, r, shard, width, nil)
		rows := min(in.Rows, b.Partial.Rows)
		c.step(s, b, joinplan.OpPartial, 1, rows, bytesOf(rows, b.Partial.Width))
		c.note("partial", true)
	case r.Block != nil:
		c.finish(s, r.Block)
		c.note("nested block", true)
	default:
		held := r.Shards[shard]
		c.require(slices.Contains(held.Copies, s.Site), s, "scans where there is no copy")
		c.step(s, b, joinplan.OpScan, 0, held.Rows, bytesOf(held.Rows, width))
		c.note("replica", s.Site != held.Copies[0])
	}
}
