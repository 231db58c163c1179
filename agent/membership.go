package agent

import (
	"context"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

// The wait between tries at joining doubles from the first to the last of these.
const (
	firstJoinWait = 250 * time.Millisecond
	lastJoinWait  = 15 * time.Second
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
	return n.invite(pki.Terms{Member: m}, ttl)
}

func (n *Node) invite(terms pki.Terms, ttl time.Duration) (string, error) {
	n.life.Lock()
	defer n.life.Unlock()
	if n.closers == nil {
		return "", errClosed
	}
	token, err := n.authority.Invite(terms, ttl)
	return token, n.pointToKey(err)
}

// joinWhenReachable is for a board that may boot before its network or its inviter.
func (n *Node) joinWhenReachable(ctx context.Context, token string) error {
	for wait := firstJoinWait; ; wait = min(2*wait, lastJoinWait) {
		_, err := Join(ctx, n.dir, token)
		if err == nil || fault.From(err).Kind != fault.Unreachable {
			return err
		}
		if wait == firstJoinWait {
			n.log.Warn("cannot join yet, and will keep trying", "cause", fault.From(err).Cause)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
