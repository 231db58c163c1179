// Package compile turns the text of a continuous query into a plan, over the cluster as its
// requester may see it, and checks what that plan reads against the labels.
package compile

import (
	"context"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/internal/stream/plan"
)

// IsContinuous reports whether a text is meant as a continuous query.
func IsContinuous(text string) bool {
	st, err := cql.Parse(text[:min(len(text), query.MaxSQL)])
	return err != nil || st.IsContinuous()
}

// RejectContinuous returns an error for a continuous query where a one-off query is wanted, and nil for any other text.
func RejectContinuous(text string) error {
	if !IsContinuous(text) {
		return nil
	}
	return fault.New(fault.Invalid, "the query has a window or an output operator, so it is a continuous one").
		Fix("Run it with `edged watch`, or take those out to read the retained events.")
}

// Compiler is safe for concurrent use.
type Compiler struct {
	coordinator *coordinator.Coordinator
	engine      *engine.Engine
}

// New returns the compiler of a node.
func New(c *coordinator.Coordinator, e *engine.Engine) *Compiler { return &Compiler{c, e} }

// Options are what a plan depends on, beside its text and the cluster's tables.
type Options struct {
	// Final drops late events, so that no result is revised.
	Final bool
	// General leaves all that it can to DuckDB. Tests compare the other operators with that.
	General bool
}

// Compiled is a continuous query that is ready to run. It is stored.
type Compiled struct {
	plan.Query
	// Zone is the session's time zone.
	Zone string
}

// Admission is what a query reads of the cluster as it is now.
type Admission struct {
	// Sources has the shards of each of the first stage's.
	Sources    []Shards
	Provenance exchange.Provenance
	Warnings   []string
}

// Shards are the nodes that a source is read from, and those of them that may not know of its feed's literals.
type Shards struct{ Nodes, Blind []string }

// Compile compiles a query and admits it, or refuses it.
func (c *Compiler) Compile(ctx context.Context, text string, bearer exchange.Bearer, o Options) (*Compiled, error) {
	return nil, fault.New(fault.Failed, "not yet")
}

// Admit checks a compiled query against the cluster as it is now.
func (c *Compiler) Admit(ctx context.Context, q *Compiled, bearer exchange.Bearer) (Admission, error) {
	return Admission{}, fault.New(fault.Failed, "not yet")
}

// Key returns what stays the same for as long as [Compiler.Admit] would answer the bearer alike.
func (c *Compiler) Key(ctx context.Context, bearer exchange.Bearer) (key coordinator.ScopeKey) {
	return key
}
