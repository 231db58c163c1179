package state

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
)

type identityRecord struct {
	Cluster     pki.PublicKey
	Key         pki.PrivateKey
	Certificate []byte
}

// IdentityFile holds the member's key and certificate, and the cluster's public key.
type IdentityFile struct {
	// folder is named in errors.
	folder string
	record File[identityRecord]
	// joinSeed is the seed of the key, while a join is unfinished.
	joinSeed File[pki.PrivateKey]
}

// IdentityFile returns the folder's.
func (f Folder) IdentityFile() IdentityFile {
	return IdentityFile{string(f), fileOf[identityRecord](f, identityFile), fileOf[pki.PrivateKey](f, joinSeedFile)}
}

// Exists reports whether the folder belongs to a member. In doubt it says yes, so
// that nobody overwrites an identity that they could not read.
func (i IdentityFile) Exists() bool {
	_, err := os.Stat(i.record.path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Load returns the member's key and certificate.
func (i IdentityFile) Load() (pki.Identity, error) {
	r, found, err := i.record.find()
	if err != nil {
		return pki.Identity{}, err
	}
	if !found {
		return pki.Identity{}, fault.New(fault.Invalid, "%s holds no member of a cluster", i.folder).
			Fix("Run `edged init --name NAME` to start a cluster, or `edged join TOKEN` to join one.")
	}
	id, err := pki.NewIdentity(r.Cluster, r.Key, r.Certificate)
	if err != nil {
		return id, fault.New(fault.Failed, "%s is unusable: %v", i.record.path, err).Fix("Upgrade edged, or restore the file from a backup.")
	}
	return id, nil
}

// Save makes the folder a member's, so it is the last step of init and join.
func (i IdentityFile) Save(id pki.Identity) error {
	r := identityRecord{Cluster: id.Certificate.Cluster(), Key: id.Key, Certificate: id.Certificate.Bytes()}
	if err := i.record.Save(r); err != nil {
		return err
	}
	_ = os.Remove(i.joinSeed.path) // it is never read again
	return nil
}

// JoinKey returns the key with which to redeem a token. It is the same on every
// try with that token in this folder, and another for any other token.
func (i IdentityFile) JoinKey(secret pki.Secret) (pki.PrivateKey, error) {
	seed, found, err := i.joinSeed.find()
	if err == nil && !found {
		rand.Read(seed[:])
		err = i.joinSeed.Save(seed)
	}
	if err != nil {
		return pki.PrivateKey{}, err
	}
	return seed.Derive(string(secret[:])), nil
}

// ClusterKeyFile holds the cluster key, on a key holder.
type ClusterKeyFile struct{ File[pki.PrivateKey] }

// ClusterKeyFile returns the folder's.
func (f Folder) ClusterKeyFile() ClusterKeyFile {
	return ClusterKeyFile{fileOf[pki.PrivateKey](f, clusterKeyFile)}
}

// Load returns the cluster key, and reports whether this member holds it.
func (c ClusterKeyFile) Load() (key pki.PrivateKey, held bool, err error) { return c.find() }

// LedgerFile holds the invitations that were made here.
func (f Folder) LedgerFile() File[pki.Ledger] { return fileOf[pki.Ledger](f, ledgerFile) }

// RosterFile holds every certificate in force, and every revocation.
type RosterFile struct{ File[[][]byte] }

// RosterFile returns the folder's.
func (f Folder) RosterFile() RosterFile { return RosterFile{fileOf[[][]byte](f, rosterFile)} }

// Load returns the records, which the caller verifies. Damage is never passed over,
// since that would let a revoked member in.
func (r RosterFile) Load() ([][]byte, error) {
	records, err := r.File.Load()
	if errors.Is(err, ErrDamaged) {
		err = fault.From(err).Fix("Remove it, and start the node where it can reach another, from which it will learn who is revoked.")
	}
	return records, err
}
