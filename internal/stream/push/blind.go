package push

import (
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

// homeFeed runs a feed at its home, for the nodes that may not know of its literals.
type homeFeed struct {
	selector *operator.Selector
	feeder   *operator.Feeder
	scan.Failures
}

func newHomeFeed(f *plan.Feed, eval vector.Evaluator) (*homeFeed, error) {
	checked, err := checkFeed(f, false)
	if err != nil {
		return nil, err
	}
	h := &homeFeed{}
	env := operator.Env{Eval: eval, Fail: h.Note}
	h.selector, h.feeder = operator.NewSelector(f.Filter, env), operator.NewFeeder(f, checked.Zone, env)
	return h, nil
}

// apply replaces the bare events in an update with the feed's rows.
func (h *homeFeed) apply(u *Update) error {
	events := scan.BareEvents(u.Progress[0].Node, u.Rows)
	kept, err := h.selector.Select(events.Batch, nil)
	if err != nil {
		return err
	}
	if err := h.feeder.Add(events, kept); err != nil {
		return err
	}
	u.Rows, u.Late = h.feeder.Flush()
	count, describe := h.Take()
	if count > 0 {
		u.Failed, u.Failure = count, describe()
	}
	return nil
}

// unblind runs the feed on an update that has a blind node's bare events.
func (s *Subscription) unblind(u *Update) (err error) {
	if s.homeFeed == nil {
		s.homeFeed, err = newHomeFeed(s.request.Feed, s.hub.Engine.Evaluator())
		if err != nil {
			return err
		}
	}
	return s.homeFeed.apply(u)
}
