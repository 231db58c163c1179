package push

import (
	"context"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

// sharedFeed is a session's one copy of a feed, by which its scans know the taps that can share a feeder.
type sharedFeed struct {
	digest      digest
	size, users int

	// The rest is the opener's. One of encoded and plan is set until it is checked.
	encoded []byte
	plan    *plan.Feed
	checked *scan.Feed
	// isProven says that its programs are known to read nothing but their inputs.
	isProven bool
}

// acquireFeed returns that of an opening, and counts the tap against the quota. The caller holds the lock.
func (s *session) acquireFeed(o *opening) (*sharedFeed, error) {
	digest := o.digest()
	f, u := s.feeds[digest], usage{taps: 1}
	if f == nil {
		f = &sharedFeed{digest: digest, size: len(o.Feed), plan: o.plan, isProven: o.plan != nil}
		if o.plan == nil {
			f.encoded = o.Feed
		}
		u.bytes = f.size
	}
	if err := s.hub.quota.acquire(s.hub.name, s.requester(), u); err != nil {
		return nil, err
	}
	f.users++
	s.feeds[digest] = f
	return f, nil
}

func (s *session) releaseFeed(f *sharedFeed) {
	u := usage{taps: 1}
	f.users--
	if f.users == 0 {
		delete(s.feeds, f.digest)
		u.bytes = f.size
	}
	s.hub.quota.release(s.requester(), u)
}

func errLargeFeed() error {
	return fault.New(fault.Invalid, "the work on a stream has a plan of more than %d MiB", maxFeed>>20).Fix("Put long lists of constants in a table, and join that.")
}

// check decodes it, and checks all but its programs.
func (f *sharedFeed) check() (err error) {
	if f.checked != nil {
		return nil
	}
	if f.size > maxFeed {
		return errLargeFeed()
	}
	feed := f.plan
	if feed == nil {
		feed = new(plan.Feed)
		if err := wire.Unmarshal(f.encoded, feed); err != nil {
			return fault.New(fault.Invalid, "the query's plan cannot be read: %v", err)
		}
	}
	f.checked, err = checkFeed(feed, f.digest.bare)
	if err == nil {
		f.encoded = nil
	}
	return err
}

// prove checks its programs.
func (f *sharedFeed) prove(ctx context.Context, e *engine.Engine) error {
	if f.isProven {
		return nil
	}
	for _, p := range programs(f.checked.Feed) {
		if err := e.CheckProgram(ctx, p); err != nil {
			return err
		}
	}
	f.isProven = true
	return nil
}
