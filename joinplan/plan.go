package joinplan

import (
	"time"

	"github.com/edged/edged/privacy"
)

// Plan is a way to answer a problem.
type Plan struct {
	// Root is the finishing step of the query's outermost block.
	Root *Step
	// Time is the estimated response time, delivery to the requester included.
	Time time.Duration
	// Exact says that no block went past the budget, so that no plan in the
	// search space is faster.
	Exact bool
}

// Op is what a step does.
type Op int

// The steps of a plan, each with the inputs that it takes.
const (
	// OpScan reads Shard of Relation at one of its copies. It has no inputs.
	OpScan Op = iota
	// OpPartial shrinks the OpScan that is its input, at the same site.
	OpPartial
	// OpUnion gathers one input for each shard of Relation: none if it is
	// empty. A relation of one shard has no OpUnion.
	OpUnion
	// OpKeys takes the distinct values of Key from its input, at the same site.
	OpKeys
	// OpReduce keeps the rows of its first input whose key is in its second,
	// an OpKeys. The first is an OpScan or an OpFinish at the same site.
	OpReduce
	// OpJoin joins two inputs and applies Predicates. An attached relation is
	// always the second.
	OpJoin
	// OpFinish finishes Block. Its inputs are the join of the block's
	// relations, if it has any, and then one for each of the block's Inputs.
	OpFinish
)

// Step is an operation at a site. An input at another site travels straight
// from there. An OpKeys and its input each have more than one consumer, so the
// steps form a graph, and those steps must run only once.
type Step struct {
	Op     Op
	Site   int
	Inputs []*Step
	// Block is the block to which the step belongs.
	Block *Block
	// Relation and Shard say what an OpScan, OpPartial, OpUnion or OpReduce reads.
	// Relation points into the block's Relations or Inputs, or is a Key's Source.
	// On the OpFinish of a nested block, it is the relation that the block yields to the outer one.
	Relation *Relation
	Shard    int
	// Predicates indexes what an OpJoin applies. For OpKeys and OpReduce it
	// holds the one predicate that Key belongs to.
	Predicates []int
	Key        *Key

	// Rows and Bytes estimate the output, and Ready when it is complete,
	// counted from the start of the query.
	Rows, Bytes float64
	Ready       time.Duration
	Label       privacy.Label
}
