package operator

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// scope is what all the operators of a Graph share.
type scope struct {
	Env
	continuous bool
	// scratch is set once an instant that takes several steps has needed it.
	scratch *state.Space
}

func (s *scope) openScratch() *state.Space {
	if s.scratch == nil {
		s.scratch = s.Scratch()
	}
	return s.scratch
}

// err returns the first failure to load any state.
func (s *scope) err() error {
	switch {
	case s.scratch != nil:
		return s.scratch.Err()
	case s.continuous:
		return s.Space.Err()
	}
	return nil
}

// step is a Step as operators see it.
type step struct {
	Step
	*scope
	// resumed says that the first instant began in an earlier step.
	resumed bool
	sources []vector.Changes
	// tables are those that it has read, so that all its operators see the same rows.
	tables map[int]*Held
}

func (s *step) table(index int) (*Held, error) {
	if s.tables[index] == nil {
		held, err := s.Table(index)
		if err != nil {
			return nil, err
		}
		if s.tables == nil {
			s.tables = map[int]*Held{}
		}
		s.tables[index] = held
	}
	return s.tables[index], nil
}

// instant is one that stands alone. It may begin in an earlier step, and end in a later one.
type instant struct {
	at           int64
	begins, ends bool
}

func (s *step) instants(yield func(instant) bool) {
	for i := range s.Instants {
		if !yield(instant{int64(i), i > 0 || !s.resumed, i < len(s.Instants)-1 || !s.More}) {
			return
		}
	}
}

// room returns where an instant's state goes.
func (s *step) room(now instant) func() *state.Space {
	if now.begins && now.ends {
		return state.Memory
	}
	return s.openScratch
}

// spool holds the rows of an instant that takes several steps, until its last.
type spool struct {
	name string
	rows *state.Timeline
}

func (sp *spool) push(s *step, c vector.Changes) {
	if c.Rows == 0 {
		return
	}
	if sp.rows == nil {
		sp.rows = state.NewTimeline(s.openScratch(), sp.name, c.Types())
	}
	// The instant is the first of the step in which it ends.
	c.At = make([]int64, c.Rows)
	sp.rows.Push(c)
}

func (sp *spool) all(yield func(vector.Changes) bool) {
	if sp.rows != nil {
		sp.rows.Range(nil, plan.Dawn, plan.Never)(yield)
	}
}

func (sp *spool) clear() {
	if sp.rows != nil {
		sp.rows.Drop(plan.Never)
		sp.rows = nil
	}
}

// MaxValues is the most that an operator which multiplies rows may give in a step. Each row counts as two more.
const MaxValues = 20_000_000

// ErrTooLarge says that a step would pass MaxValues. A shorter one may not.
var ErrTooLarge = fault.New(fault.Failed, "a join or a ranking gives more than 20 million values at once").
	Fix("Join on a more selective key, or shorten the windows.")

func checkSize(rows int64, columns int) error {
	if rows > MaxValues/int64(columns+2) {
		return ErrTooLarge
	}
	return nil
}

// bulkRows is about how many rows are gathered for one call of DuckDB, where there could be any number.
const bulkRows = 16384
