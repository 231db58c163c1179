package operator

import (
	"errors"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Graph runs a stage's nodes.
type Graph struct{}

// NewGraph is cheap.
func NewGraph(stage *plan.Stage, env Env) *Graph { return &Graph{} }

// Step takes the changes of each source, and gives those of the result. Both are sorted by At.
func (g *Graph) Step(s Step, sources []vector.Changes) (vector.Changes, error) {
	return vector.Changes{}, errors.ErrUnsupported
}

// Due returns the first instant at which a Timer fires, or plan.Never.
func (g *Graph) Due() int64 { return plan.Never }
