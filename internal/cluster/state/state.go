// Package state keeps what a member must remember: its identity, the roster, its
// peers and their adverts, and on a key holder the cluster key and the invitations.
//
// Every file is readable by its owner only, carries a version and a checksum,
// and is replaced atomically and durably.
package state

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
)

// The kinds of file. All but the last are also the file's name.
const (
	identityFile   = "identity"
	clusterKeyFile = "cluster-key"
	ledgerFile     = "ledger"
	joinSeedFile   = "join-seed"
	rosterFile     = "roster"
	peersFile      = "peers"
	advertKind     = "advert"
	advertsDir     = "adverts"
)

// Folder is a member's folder, as given by --dir. Its state lies in the subfolder
// "state", apart from the files that belong to the user.
type Folder string

// Path returns the place of a file in the state, which only its owner can read.
func (f Folder) Path(parts ...string) string {
	return filepath.Join(string(f), "state", filepath.Join(parts...))
}

// Lock makes the folder if need be, and claims it until unlock is called or the
// process ends. Whoever writes to a node's folder must hold it. It fails on a read-only
// disk, where no change of trust could ever be kept, but not on a full one.
func (f Folder) Lock() (unlock func(), err error) {
	if err := disk.MakeDir(f.Path(), 0o700); err != nil {
		return nil, disk.CannotWrite(f.Path(), err)
	}
	if err := f.Trouble(); errors.Is(err, syscall.EROFS) {
		return nil, err
	}
	dir, err := os.Open(f.Path())
	if err != nil {
		return nil, disk.CannotRead(f.Path(), err)
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		dir.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fault.New(fault.Failed, "another edged is using %s", f).Fix("Stop it, or give this one its own --dir.")
		}
		return nil, disk.CannotWrite(f.Path(), err)
	}
	f.tidy(tempPattern, "*/"+tempPattern, "*/*/"+tempPattern)
	// A killed process may have renamed a file, which this one will take for durable.
	_ = dir.Sync() // a disk that fails here is reported by the first write
	return func() {
		// A child between fork and exec shares the descriptor, so closing is not enough.
		_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_UN)
		dir.Close()
	}, nil
}

// tidy closes the state to other users, and removes half-written files. It is best
// effort, since a user's commands work on a read-only disk.
func (f Folder) tidy(patterns ...string) {
	if info, err := os.Stat(f.Path()); err == nil && info.Mode().Perm() != 0o700 {
		_ = os.Chmod(f.Path(), 0o700)
	}
	for _, pattern := range patterns {
		leftovers, _ := fs.Glob(os.DirFS(f.Path()), pattern)
		for _, name := range leftovers {
			_ = os.Remove(f.Path(name))
		}
	}
}

type identityRecord struct {
	Cluster     pki.PublicKey
	Key         pki.PrivateKey
	Certificate []byte
}

// HasIdentity reports whether the folder belongs to a member. In doubt it says
// yes, so that nobody overwrites an identity that they could not read.
func (f Folder) HasIdentity() bool {
	_, err := os.Stat(f.Path(identityFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Identity loads the member's key and certificate.
func (f Folder) Identity() (pki.Identity, error) {
	var r identityRecord
	if found, err := load(f.Path(identityFile), identityFile, &r); err != nil {
		return pki.Identity{}, err
	} else if !found {
		return pki.Identity{}, fault.New(fault.Invalid, "%s holds no member of a cluster", f).
			Fix("Run `edged init --name NAME` to start a cluster, or `edged join TOKEN` to join one.")
	}
	id, err := pki.NewIdentity(r.Cluster, r.Key, r.Certificate)
	if err != nil {
		return id, fault.New(fault.Failed, "%s is unusable: %v", f.Path(identityFile), err).Fix("Upgrade edged, or restore the file from a backup.")
	}
	return id, nil
}

// SaveIdentity makes the folder a member's, so it is the last step of init and join.
func (f Folder) SaveIdentity(id pki.Identity) error {
	r := identityRecord{Cluster: id.Certificate.Cluster(), Key: id.Key, Certificate: id.Certificate.Bytes()}
	if err := store(f.Path(identityFile), identityFile, r); err != nil {
		return err
	}
	_ = os.Remove(f.Path(joinSeedFile)) // It is never read again.
	return nil
}

// Clear removes what an init or a join that was cut off has left of a cluster.
func (f Folder) Clear() error {
	for _, name := range []string{clusterKeyFile, ledgerFile, rosterFile, peersFile, advertsDir} {
		if err := os.RemoveAll(f.Path(name)); err != nil {
			return disk.CannotWrite(f.Path(name), err)
		}
	}
	return nil
}

// JoinKey returns the key with which to redeem a token. It is the same on every
// try with that token in this folder, and another for any other token.
func (f Folder) JoinKey(secret pki.Secret) (pki.PrivateKey, error) {
	var seed pki.PrivateKey
	found, err := load(f.Path(joinSeedFile), joinSeedFile, &seed)
	if err == nil && !found {
		rand.Read(seed[:])
		err = store(f.Path(joinSeedFile), joinSeedFile, &seed)
	}
	if err != nil {
		return pki.PrivateKey{}, err
	}
	return seed.Derive(string(secret[:])), nil
}

// ClusterKey loads the cluster key, and reports whether this member holds it.
func (f Folder) ClusterKey() (key pki.PrivateKey, held bool, err error) {
	held, err = load(f.Path(clusterKeyFile), clusterKeyFile, &key)
	return key, held, err
}

// SaveClusterKey stores the cluster key.
func (f Folder) SaveClusterKey(key pki.PrivateKey) error {
	return store(f.Path(clusterKeyFile), clusterKeyFile, &key)
}

// Ledger loads the invitations that were made here, which may be none.
func (f Folder) Ledger() (pki.Ledger, error) {
	var l pki.Ledger
	_, err := load(f.Path(ledgerFile), ledgerFile, &l)
	return l, err
}

// SaveLedger stores the invitations.
func (f Folder) SaveLedger(l pki.Ledger) error { return store(f.Path(ledgerFile), ledgerFile, l) }

// Roster loads the certificates and revocations, which the caller verifies. Damage
// is never passed over, since that would let a revoked member in.
func (f Folder) Roster() ([][]byte, error) {
	var records [][]byte
	_, err := load(f.Path(rosterFile), rosterFile, &records)
	if errors.Is(err, ErrDamaged) {
		err = fault.From(err).Fix("Remove it, and start the node where it can reach another, from which it will learn who is revoked.")
	}
	return records, err
}

// SaveRoster stores the certificates and revocations.
func (f Folder) SaveRoster(records [][]byte) error {
	return store(f.Path(rosterFile), rosterFile, records)
}
