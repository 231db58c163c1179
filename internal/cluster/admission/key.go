package admission

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// ErrNoKey is the error for what only a holder of the cluster key can do.
var ErrNoKey = fault.New(fault.Invalid, "this member does not hold the cluster key").
	Fix("Run the command on the node where `edged init` was run, or restore the key with `edged key import`.")

// ExportKey returns the folder's cluster key as text. A daemon may be running in it.
func ExportKey(folder state.Folder) (string, error) {
	if _, err := folder.IdentityFile().Load(); err != nil {
		return "", err
	}
	key, held, err := folder.ClusterKeyFile().Load()
	if err != nil {
		return "", err
	}
	if !held {
		return "", ErrNoKey
	}
	return pki.Export(key), nil
}

// ImportKey is [Authority.Import] for a folder in which no daemon runs.
func ImportKey(folder state.Folder, text string) error {
	id, err := folder.IdentityFile().Load()
	if err != nil {
		return err
	}
	unlock, err := folder.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	_, err = storeKey(folder, id.Certificate, text)
	return err
}

func storeKey(folder state.Folder, own pki.Certificate, text string) (pki.PrivateKey, error) {
	key, err := pki.ParseExport(text)
	switch {
	case err != nil:
		return key, err
	case key.Public() != own.Cluster():
		return key, fault.New(fault.Invalid, "the exported key is of another cluster than the one that %s belongs to", own.Name()).
			Fix("Import a key that was exported in this cluster.")
	case own.User():
		return key, fault.New(fault.Invalid, "%s is a user, and the cluster key works only in a daemon", own.Name()).Fix("Import it on a node.")
	}
	return key, folder.ClusterKeyFile().Save(key)
}
