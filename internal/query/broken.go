package query

import (
	"errors"

	"github.com/edged/edged/internal/base/fault"
)

// brokenShard is the error for a shard whose files cannot be read, in the words of its advert.
type brokenShard struct {
	error
	table, node string
}

func (b *brokenShard) Unwrap() error { return b.error }

// detailed adds the file, the line and the value, if it is the shard's owner that asks.
// A continuous query's error is shown to others too.
func (s *Service) detailed(st *statement, err error) error {
	b, ok := errors.AsType[*brokenShard](err)
	if !ok || st.guest != nil || !st.Bearer.IsOwner() || st.as != nil || st.step.SQL != "" || b.node != s.name() {
		return err
	}
	why := s.local.Why(b.table)
	if why == "" {
		return err
	}
	return fault.New(fault.Unreachable, "table %s is unavailable on node %s: %s", b.table, b.node, why).Fix("Mend its files or settings, " + orPartial)
}
