package agent

import (
	"context"
	"log/slog"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

// The backoff between tries at joining doubles within these bounds.
const (
	minJoinBackoff = 250 * time.Millisecond
	maxJoinBackoff = 15 * time.Second
)

// Init makes a cluster, and in dir its first node, which holds the cluster key.
// It creates dir if need be, and fails if dir already holds a member.
func Init(dir string, first privacy.Member) error {
	_, err := admission.Init(state.Folder(dir), first)
	return err
}

// Join redeems a token from [Node.Invite], stores the new identity in dir, and
// returns the member that it was invited as. One that is cut off can be repeated.
func Join(ctx context.Context, dir, token string) (privacy.Member, error) {
	identity, err := admission.Join(ctx, state.Folder(dir), token)
	if err != nil {
		return privacy.Member{}, err
	}
	return identity.Certificate.Member(), nil
}

// Invite returns a single-use token that admits m, and can be redeemed for ttl,
// or for a day if ttl is 0. Only a node that holds the cluster key can invite.
func (n *Node) Invite(m privacy.Member, ttl time.Duration) (string, error) {
	return n.service.invite(pki.Terms{Member: m}, ttl)
}

// joinWhenReachable is for a board that may boot before its network or its inviter.
func joinWhenReachable(ctx context.Context, dir, token string, log *slog.Logger) error {
	for backoff := minJoinBackoff; ; backoff = min(2*backoff, maxJoinBackoff) {
		_, err := Join(ctx, dir, token)
		if err == nil || fault.From(err).Kind != fault.Unreachable {
			return err
		}
		if backoff == minJoinBackoff {
			log.Warn("cannot join yet, and will keep trying", "cause", fault.From(err).Cause)
		}
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
