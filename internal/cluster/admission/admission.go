// Package admission makes members: [Init] the first, and an [Authority] and [Join]
// together all the others. The Authority also changes and revokes them. It
// applies pki's rules to a state folder and a mesh.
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
	unlock, err := claim(folder)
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

// claim locks a folder that is no member's yet, and empties its state.
func claim(folder state.Folder) (unlock func(), err error) {
	taken := fault.New(fault.Invalid, "%s already holds a member of a cluster", folder).
		Fix("Start it with `edged run`, or give a new member its own --dir.")
	unlock, err = folder.Lock()
	switch {
	case folder.IdentityFile().Exists() && err != nil:
		return nil, taken
	case err != nil:
		return nil, err
	case folder.IdentityFile().Exists():
		err = taken
	default:
		err = folder.Clear()
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
