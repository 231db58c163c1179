package stream

import (
	"slices"

	"github.com/edged/edged/internal/stream/state"
	"github.com/edged/edged/internal/stream/statedb"
)

// scratch is a runner's spaces for work that is never stored.
type scratch struct {
	db *statedb.DB
	// brief ones are for one revision.
	lasting, brief []*statedb.Stored
}

func (s *scratch) open(brief bool) *state.Space {
	// They are large only while they are worked on, and spill is called then.
	space := s.db.Scratch(func() {})
	if brief {
		s.brief = append(s.brief, space)
	} else {
		s.lasting = append(s.lasting, space)
	}
	return space.Space
}

// spill moves them to the disk, if the node is short of memory.
func (s *scratch) spill() error {
	for _, space := range slices.Concat(s.lasting, s.brief) {
		if !space.Pressed() {
			continue
		}
		if err := space.Save(nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *scratch) dropBrief() {
	for _, space := range s.brief {
		space.Close()
	}
	s.brief = nil
}

func (s *scratch) close() {
	s.brief, s.lasting = append(s.brief, s.lasting...), nil
	s.dropBrief()
}
