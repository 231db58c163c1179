package api

import (
	"context"
	"io"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/privacy"
)

// Session is the part of a [Service] that a token's bearer may use, at the token's
// level. Each call ends if the token is revoked or expires, or the node loses any of its rights.
// It is safe for concurrent use, and needs no closing.
type Session struct {
	auth  *Authenticator
	token *liveToken
	data  Data
}

// Token returns the session's, with the level that it has now.
func (s *Session) Token() Token {
	s.auth.tokens.mu.Lock()
	t := s.token.listed()
	s.auth.tokens.mu.Unlock()
	t.Level = s.Member().Level
	return t
}

// Member returns the node, as the token may act for it.
func (s *Session) Member() privacy.Member { return s.data.bearer.Limit(s.auth.tokens.self()) }

// Context returns a context that ends when the token is revoked or expires.
func (s *Session) Context() context.Context { return s.token.span }

func (s *Session) publishOnly() bool { return len(s.token.Publish) > 0 }

// MayRead refuses a token that can only publish. All calls but Publish check it.
func (s *Session) MayRead() error {
	if s.publishOnly() {
		return fault.New(fault.Refused, "the token can only publish, and reads nothing").Fix("Use one that was made without --publish.")
	}
	return nil
}

// Do runs a call under a context that ends as the session's own calls do.
func (s *Session) Do(ctx context.Context, call func(context.Context) error) error {
	if err := s.MayRead(); err != nil {
		return err
	}
	return s.within(ctx, call)
}

// within is Do for any token.
func (s *Session) within(ctx context.Context, call func(context.Context) error) error {
	clearance := s.auth.node.Clearance()
	if s.token.span.Err() != nil {
		return ErrToken
	}
	if err := s.auth.node.Ousted(); err != nil {
		return err
	}
	ctx, cancel := life.Within(ctx, clearance, s.token.span)
	defer cancel()
	return call(ctx)
}

// read is Do for a call that returns a value.
func read[T any](ctx context.Context, s *Session, call func(context.Context) (T, error)) (value T, err error) {
	err = s.Do(ctx, func(ctx context.Context) (err error) {
		value, err = call(ctx)
		return err
	})
	return value, err
}

// Query is as in [Service].
func (s *Session) Query(ctx context.Context, req QueryRequest, out Rows) error {
	return s.Do(ctx, func(ctx context.Context) error { return s.data.Query(ctx, req, out) })
}

// Export is as in [Data].
func (s *Session) Export(ctx context.Context, req QueryRequest, begin func(head Head, size int64) io.Writer) error {
	return s.Do(ctx, func(ctx context.Context) error { return s.data.Export(ctx, req, begin) })
}

// Explain is as in [Service].
func (s *Session) Explain(ctx context.Context, req ExplainRequest) (Plan, error) {
	return read(ctx, s, func(ctx context.Context) (Plan, error) { return s.data.Explain(ctx, req) })
}

// Tables is as in [Service].
func (s *Session) Tables(ctx context.Context) ([]Table, error) { return read(ctx, s, s.data.Tables) }

// Watch is as in [Watches].
func (s *Session) Watch(ctx context.Context, req WatchRequest, out Results) error {
	return s.Do(ctx, func(ctx context.Context) error { return s.data.Watch(ctx, req, out) })
}

// Snapshot returns the cluster as the node sees it, all of which any member may know.
func (s *Session) Snapshot(ctx context.Context) (discovery.Snapshot, error) {
	return read(ctx, s, func(context.Context) (discovery.Snapshot, error) { return s.auth.node.Snapshot(), nil })
}

// Metrics returns the node's, none of which derives from labelled data.
func (s *Session) Metrics(ctx context.Context) (prometheus.Gatherer, error) {
	return read(ctx, s, func(context.Context) (prometheus.Gatherer, error) { return s.auth.metrics.registry, nil })
}

// hasNodeLevel reports whether the token has all of its node's level.
func (s *Session) hasNodeLevel() bool { return s.token.Level >= s.auth.tokens.self().Level }

// Audit has the entries whose labels the token satisfies, since their counts are data.
func (s *Session) Audit(ctx context.Context) (Audit, error) {
	audit, err := read(ctx, s, s.data.Audit)
	m := s.Member()
	audit.Entries = slices.DeleteFunc(audit.Entries, func(e AuditEntry) bool { return !privacy.Label(e.Label).Admits(m) })
	return audit, err
}

// ListWatches lists the standing queries. They run at the node's level, so a lower token sees none.
func (s *Session) ListWatches(ctx context.Context) ([]stream.Status, error) {
	watches, err := read(ctx, s, s.data.ListWatches)
	if !s.hasNodeLevel() {
		return nil, err
	}
	return watches, err
}

var errReadOnly = fault.New(fault.Refused, "the token is read-only").Fix("Use one that was made without --read-only.")
