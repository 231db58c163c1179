package state

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/cluster/pki"
)

// Peer is another member and the addresses at which it was last known.
type Peer struct {
	Certificate []byte
	Addrs       []string
}

// Advert is a node's signed offer, with the certificate that proves it. This
// package checks neither: whoever loads one verifies it.
type Advert struct {
	Certificate []byte
	Body        []byte
	Signature   []byte
}

// Peers loads the saved peer list, which may be empty.
func (f Folder) Peers() ([]Peer, error) {
	var peers []Peer
	_, err := load(f.Path(peersFile), peersFile, &peers)
	return peers, err
}

// SavePeers stores the peer list, unless only the order of addresses has changed, as
// it does when a peer is reached by another of them.
func (f Folder) SavePeers(peers []Peer) error {
	same := func(a, b Peer) bool {
		return bytes.Equal(a.Certificate, b.Certificate) && slices.Equal(slices.Sorted(slices.Values(a.Addrs)), slices.Sorted(slices.Values(b.Addrs)))
	}
	if old, _ := f.Peers(); old != nil && slices.EqualFunc(old, peers, same) {
		peers = old
	}
	return store(f.Path(peersFile), peersFile, peers)
}

// Advertisers lists the nodes that have a saved advert.
func (f Folder) Advertisers() ([]string, error) {
	entries, err := os.ReadDir(f.Path(advertsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, disk.CannotRead(f.Path(advertsDir), err)
	}
	var names []string
	for _, e := range entries {
		if pki.CheckName(e.Name()) == nil {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

// Advert loads the advert of a node that [Folder.Advertisers] lists.
func (f Folder) Advert(name string) (Advert, error) {
	var a Advert
	if err := pki.CheckName(name); err != nil {
		return a, err
	}
	path := f.Path(advertsDir, name)
	found, err := load(path, advertKind, &a)
	if err == nil && !found {
		err = disk.CannotRead(path, fs.ErrNotExist)
	}
	return a, err
}

// SaveAdvert stores a node's advert. Each has a file of its own, so that one
// node's change does not rewrite them all.
func (f Folder) SaveAdvert(name string, a Advert) error {
	if err := pki.CheckName(name); err != nil {
		return err
	}
	return store(f.Path(advertsDir, name), advertKind, a)
}

// RemoveAdvert forgets a node's advert, if there is one.
func (f Folder) RemoveAdvert(name string) error {
	if err := pki.CheckName(name); err != nil {
		return err
	}
	path := f.Path(advertsDir, name)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return disk.CannotWrite(path, err)
	}
	return nil
}
