// Package admission makes members: [Init] the first, and an [Authority] and [Join]
// together all the others. The Authority also changes and revokes them. It
// applies pki's rules to a state folder and a mesh.
//
// A joiner shows its token's secret only to the node whose key is in the token, and accepts
// only a certificate that the token's cluster key has signed. The inviting node records the
// token as spent before the certificate leaves. The joiner stores its identity last, so a
// join that was cut off can be made again with the same token and folder, even after the
// token has expired.
package admission

import (
	"crypto/rand"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

// Init makes a cluster in the folder, with first as its first node.
func Init(folder state.Folder, first privacy.Member) (pki.Identity, error) {
	var clusterKey, key pki.PrivateKey
	rand.Read(clusterKey[:])
	rand.Read(key[:])
	cert, err := pki.Issue(clusterKey, first, key.Public(), 1)
	if err != nil {
		return pki.Identity{}, err
	}
	unlock, err := lockEmpty(folder)
	if err != nil {
		return pki.Identity{}, err
	}
	defer unlock()
	if err := folder.ClusterKeyFile().Save(clusterKey); err != nil {
		return pki.Identity{}, err
	}
	id := pki.Identity{Key: key, Certificate: cert}
	return id, folder.IdentityFile().Save(id)
}

// lockEmpty locks a folder that is no member's yet, and empties its state.
func lockEmpty(folder state.Folder) (unlock func(), err error) {
	unlock, err = folder.Lock()
	// Before the lock's error, which a running member would cause.
	if folder.IdentityFile().Exists() {
		if err == nil {
			unlock()
		}
		return nil, fault.New(fault.Invalid, "%s already holds a member of a cluster", folder).
			Fix("Start it with `edged run`, or give a new member its own --dir.")
	}
	if err != nil {
		return nil, err
	}
	if err := folder.Clear(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
