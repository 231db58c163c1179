package joinplan

import (
	"errors"
	"fmt"
	"slices"
)

// The limits of a problem.
const (
	// MaxSites is the most sites in a problem.
	MaxSites = 64
	// MaxRelations is the most Relations in one block.
	MaxRelations = 64

	// maxFanIn bounds the shards of a relation, and the Inputs of a block.
	maxFanIn = 1024
	// maxBlocks counts a block once for each use.
	maxBlocks = 4096
	// With amounts and rates in these bounds, no time overflows.
	maxAmount = 1e100
	minRate   = 1e-9
)

// amounts reports whether all are from 0 to maxAmount, which NaN is not.
func amounts(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(v >= 0 && v <= maxAmount) })
}

func isRate(v float64) bool { return v == 0 || v >= minRate && v <= maxAmount }

func indexes(list []int, n int) bool {
	return !slices.ContainsFunc(list, func(i int) bool { return i < 0 || i >= n })
}

func validate(p *Problem) error {
	n := len(p.Sites)
	switch {
	case n == 0 || n > MaxSites:
		return fmt.Errorf("%d sites, want 1 to %d", n, MaxSites)
	case p.Requester < 0 || p.Requester >= n:
		return fmt.Errorf("requester %d is not a site", p.Requester)
	case len(p.Links) != n:
		return fmt.Errorf("links from %d sites, want %d", len(p.Links), n)
	case p.Overhead < 0 || p.Budget < 0:
		return errors.New("negative overhead or budget")
	case p.Query == nil:
		return errors.New("no query")
	}
	for from, site := range p.Sites {
		if !isRate(site.Speed) {
			return fmt.Errorf("site %d: speed %v is out of range", from, site.Speed)
		}
		if len(p.Links[from]) != n {
			return fmt.Errorf("site %d: links to %d sites, want %d", from, len(p.Links[from]), n)
		}
		for to, link := range p.Links[from] {
			if to != from && (link.RTT < 0 || !isRate(link.Rate)) {
				return fmt.Errorf("link from %d to %d: round trip %v or rate %v is out of range", from, to, link.RTT, link.Rate)
			}
		}
	}
	v := validator{sites: n}
	return v.block(p.Query)
}

type validator struct {
	sites, blocks int
	enclosing     []*Block
}

func (v *validator) block(b *Block) error {
	v.blocks++
	switch {
	case slices.Contains(v.enclosing, b):
		return errors.New("a block contains itself")
	case v.blocks > maxBlocks:
		return fmt.Errorf("more than %d blocks", maxBlocks)
	case len(b.Relations) > MaxRelations:
		return fmt.Errorf("%d relations in a block, at most %d", len(b.Relations), MaxRelations)
	case len(b.Inputs) > maxFanIn:
		return fmt.Errorf("%d inputs in a block, at most %d", len(b.Inputs), maxFanIn)
	case !amounts(b.Rows, b.Width) || b.Partial != nil && !amounts(b.Partial.Rows, b.Partial.Width):
		return errors.New("a block's rows or width are out of range")
	case !indexes(b.Barred, v.sites) || slices.ContainsFunc(b.Predicates, func(p Predicate) bool { return !indexes(p.Barred, v.sites) }):
		return errors.New("a block or a predicate bars what is not a site")
	case b.Partial != nil && (len(b.Relations) != 1 || b.Relations[0].Block != nil):
		return errors.New("a block with a partial step needs one relation, a table")
	}
	v.enclosing = append(v.enclosing, b)
	for i := range b.Relations {
		r := &b.Relations[i]
		if err := errors.Join(v.relation(r), validateJoined(b, r)); err != nil {
			return fmt.Errorf("relation %q: %w", r.Name, err)
		}
	}
	for i := range b.Inputs {
		r := &b.Inputs[i]
		if r.Attach != nil {
			return fmt.Errorf("input %q is attached", r.Name)
		}
		if err := v.relation(r); err != nil {
			return fmt.Errorf("input %q: %w", r.Name, err)
		}
	}
	v.enclosing = v.enclosing[:len(v.enclosing)-1]
	for i := range b.Predicates {
		err := validatePredicate(b, &b.Predicates[i])
		for _, k := range b.Predicates[i].Keys {
			if err == nil && k.Source != nil {
				err = v.source(k.Source)
			}
		}
		if err != nil {
			return fmt.Errorf("predicate %d: %w", i, err)
		}
	}
	return validateNeeds(b)
}

func (v *validator) relation(r *Relation) error {
	if len(r.Shards) > maxFanIn {
		return fmt.Errorf("%d shards, at most %d", len(r.Shards), maxFanIn)
	}
	for _, s := range r.Shards {
		if !indexes(s.Copies, v.sites) {
			return fmt.Errorf("shard %q: copies %v are not all sites", s.Name, s.Copies)
		}
		if !indexes(s.Barred, v.sites) {
			return fmt.Errorf("shard %q: the barred %v are not all sites", s.Name, s.Barred)
		}
		if !amounts(s.Scanned, s.Rows) {
			return fmt.Errorf("shard %q: rows are out of range", s.Name)
		}
	}
	for i, c := range r.Columns {
		if !amounts(c.Width) {
			return fmt.Errorf("column %d: width %v is out of range", i, c.Width)
		}
	}
	switch {
	case r.Block == nil:
		return nil
	case len(r.Shards) > 0:
		return errors.New("both shards and a block")
	}
	return v.block(r.Block)
}

func (v *validator) source(r *Relation) error {
	if r.Block != nil || r.Attach != nil {
		return errors.New("the source of a key is not a plain table")
	}
	return v.relation(r)
}

// validateJoined checks what matters only for one of a block's Relations.
func validateJoined(b *Block, r *Relation) error {
	for i, c := range r.Columns {
		if !indexes(c.Predicates, len(b.Predicates)) {
			return fmt.Errorf("column %d: %v are not all predicates", i, c.Predicates)
		}
	}
	switch a := r.Attach; {
	case a == nil:
	case len(a.Needs) == 0 || !indexes(a.Needs, len(b.Relations)):
		return fmt.Errorf("needs %v, want one or more relations", a.Needs)
	case !amounts(a.Fanout):
		return fmt.Errorf("fanout %v is out of range", a.Fanout)
	}
	return nil
}

func validatePredicate(b *Block, p *Predicate) error {
	switch {
	case len(p.Relations) == 0 || !indexes(p.Relations, len(b.Relations)):
		return fmt.Errorf("reads %v, want one or more relations", p.Relations)
	case maskOf(p.Relations).single() && b.Relations[p.Relations[0]].Attach == nil:
		return errors.New("reads one relation, which is not attached")
	case !amounts(p.Selectivity):
		return fmt.Errorf("selectivity %v is not an amount", p.Selectivity)
	}
	for i, k := range p.Keys {
		if k.From == k.To || !slices.Contains(p.Relations, k.From) || !slices.Contains(p.Relations, k.To) {
			return fmt.Errorf("key %d does not lead from one of its relations to another", i)
		}
		if !amounts(k.FromDistinct, k.Domain, k.Width) {
			return fmt.Errorf("key %d: counts or width are out of range", i)
		}
	}
	return nil
}

// validateNeeds checks that the relations can be joined in some order.
func validateNeeds(b *Block) error {
	var joined mask
	for joined.count() < len(b.Relations) {
		before := joined
		for i := range b.Relations {
			if a := b.Relations[i].Attach; a == nil || maskOf(a.Needs).within(joined) {
				joined |= bit(i)
			}
		}
		if joined == before {
			return fmt.Errorf("relation %q: its needs form a cycle", b.Relations[(^joined).first()].Name)
		}
	}
	return nil
}
