package admission

import (
	"context"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	maxJoinRequest = 256
	frameTimeout   = time.Minute
)

type joinRequest struct {
	Version int
	Secret  pki.Secret
}

// joinReply is followed by as many frames of state.Advert as it announces, so
// that a new node knows of every shard even if it starts alone.
type joinReply struct {
	Refusal     *fault.Error
	Certificate []byte
	Roster      [][]byte
	Peers       []state.Peer
	Adverts     int
}

// Join redeems a token into the folder. If it is cut off, the same call can be
// made again.
func Join(ctx context.Context, folder state.Folder, text string) (pki.Identity, error) {
	token, err := pki.ParseToken(text)
	if err != nil {
		return pki.Identity{}, err
	}
	unlock, err := lockEmpty(folder)
	if err != nil {
		return pki.Identity{}, err
	}
	defer unlock()
	key, err := folder.IdentityFile().JoinKey(token.Secret)
	if err != nil {
		return pki.Identity{}, err
	}
	var id pki.Identity
	err = mesh.DialJoin(ctx, key, token, func(s *mesh.Stream) (err error) {
		id, err = requestJoin(s, folder, key, token)
		return err
	})
	if err != nil {
		return pki.Identity{}, err
	}
	return id, folder.IdentityFile().Save(id)
}

// requestJoin redeems the token, and stores all that comes back but the identity, which it returns.
func requestJoin(s *mesh.Stream, folder state.Folder, key pki.PrivateKey, token pki.Token) (pki.Identity, error) {
	var reply joinReply
	_ = s.SetDeadline(time.Now().Add(frameTimeout))
	if err := wire.Write(s, joinRequest{Version: mesh.Version, Secret: token.Secret}); err != nil {
		return pki.Identity{}, cutOff(err)
	}
	if err := wire.Read(s, &reply); err != nil {
		return pki.Identity{}, cutOff(err)
	}
	if reply.Refusal != nil {
		return pki.Identity{}, reply.Refusal
	}
	id, err := pki.NewIdentity(token.Cluster, key, reply.Certificate)
	if err != nil {
		return id, fault.New(fault.Failed, "the inviting node's answer is unusable: %v", err).Fix("Run the same version of edged on both.")
	}
	for range min(reply.Adverts, pki.MaxMembers) {
		var advert state.Advert
		_ = s.SetDeadline(time.Now().Add(frameTimeout))
		if err := wire.Read(s, &advert); err != nil {
			return id, cutOff(err)
		}
		// The signature is checked when the advert is loaded.
		if cert, err := pki.Verify(token.Cluster, advert.Certificate); err == nil {
			if err := folder.Adverts().Save(cert.Name(), advert); err != nil {
				return id, err
			}
		}
	}
	if err := folder.RosterFile().Save(reply.Roster); err != nil {
		return id, err
	}
	return id, folder.PeersFile().Save(reply.Peers)
}

func cutOff(err error) error {
	return fault.New(fault.Unreachable, "the join was cut off: %s", fault.From(err).Cause).
		Fix("Run `edged join` again with the same token and folder.")
}
