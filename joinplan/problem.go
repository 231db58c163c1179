package joinplan

import (
	"time"

	"github.com/edged/edged/privacy"
)

// Problem is a query and the cluster that must answer it.
type Problem struct {
	Sites []Site
	// Links[from][to] is the path between two sites. The diagonal is ignored.
	Links [][]Link
	// Requester indexes the site to which the result is delivered.
	Requester int
	Query     *Block
	// Overhead is the fixed cost of each transfer between sites: starting a
	// statement at both ends, encoding and decoding.
	Overhead time.Duration
	// Budget bounds the search of one block before it turns from exact to
	// iterative. Zero means the default.
	Budget int
	// NoKeyFilters leaves key filters out of the search.
	NoKeyFilters bool
}

// Site is a node that may hold data or run steps.
type Site struct {
	Member privacy.Member
	// Speed is rows processed each second. A site with none runs no step.
	Speed float64
}

// Link is one direction of the path between two sites.
type Link struct {
	RTT time.Duration
	// Rate is bytes each second. With none, the path does not exist.
	Rate float64
}

// Block is one SELECT: relations joined in any order, and then a finishing
// step (grouping, windows, sorting, or any SQL at all) that runs at one site.
type Block struct {
	// Relations may be empty, for SQL that runs whole over Inputs.
	Relations  []Relation
	Predicates []Predicate
	// Inputs are read by the finishing step, beside the join's result.
	Inputs []Relation
	// Rows and Width, in bytes, estimate the finishing step's output.
	Rows, Width float64
	// Partial, if set, says that the block has one relation, a table, and that
	// each shard can shrink its rows ahead of the finishing step.
	Partial *Partial
	// Barred indexes the sites that may neither run the finishing step nor see anything
	// made from its output, whatever the labels. It is for a step whose own text is restricted.
	Barred []int
}

// Partial estimates what one shard yields after its share of the finishing step.
type Partial struct {
	// Rows is an upper bound: a shard never yields more rows than it has.
	Rows, Width float64
}

// Relation is a leaf of a join: a table, or the output of another block.
type Relation struct {
	Name string
	// Shards are the parts of a table. With neither shards nor a block, the
	// relation is empty and at hand on every site.
	Shards []Shard
	Block  *Block
	// Columns are those that leave the relation. For one of a block's Inputs
	// all of them travel.
	Columns []Column
	// Attach, if set, makes this the inner side of an outer, semi or anti join.
	Attach *Attach
}

// Attach constrains a relation that is not freely reordered. It joins alone, as
// the second input, to a set that holds all of Needs.
type Attach struct {
	// Needs indexes at least one other relation of the block, with no cycles.
	Needs []int
	// Fanout multiplies the rows of the first input: at least 1 for an outer
	// join, at most 1 for a semi or anti join. The attached relation's own
	// rows do not enter the estimate.
	Fanout float64
}

// Shard is a part of a table.
type Shard struct {
	Name string
	// Copies indexes the sites that hold it. Each may scan it, whatever the label.
	Copies []int
	Label  privacy.Label
	// Scanned rows are read, and Rows of them pass the table's own filters.
	Scanned, Rows float64
	// Barred indexes the sites that may not see its rows, whatever the label. A holder may still scan it.
	Barred []int
}

// Column is carried for as long as something above needs it.
type Column struct {
	// Width is the bytes of one value on the wire.
	Width float64
	// Output says that the finishing step reads it.
	Output bool
	// Predicates indexes those that read it.
	Predicates []int
}

// Predicate is a condition over relations. The lowest join that holds all of
// them applies it.
type Predicate struct {
	// Relations has two or more indexes, or that of one attached relation.
	Relations []int
	// Selectivity multiplies the rows. Above 1, it corrects for predicates that repeat each other.
	Selectivity float64
	// Keys lists the ways in which this predicate can shrink a relation before
	// it travels.
	Keys []Key
	// Barred indexes the sites that may neither apply it nor see anything made from the rows that pass.
	Barred []int
}

// Key says that rows of To matter only if their key occurs in From.
type Key struct {
	From, To int
	// FromDistinct counts the keys in From after its own filters, and Domain
	// the values from which the keys of both sides are drawn.
	FromDistinct, Domain float64
	// Width is the bytes of one key on the wire.
	Width float64
	// Source, if set, is a table that has at least the keys of From, and they are
	// taken from it. With laxer labels than From's, they can reach more sites.
	Source *Relation
}
