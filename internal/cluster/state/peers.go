package state

import (
	"bytes"
	"slices"
)

// Peer is another member and the addresses at which it was last known.
type Peer struct {
	Certificate []byte
	Addrs       []string
}

// PeersFile holds the members to dial at a start.
type PeersFile struct{ File[[]Peer] }

// PeersFile returns the folder's.
func (f Folder) PeersFile() PeersFile { return PeersFile{fileOf[[]Peer](f, peersFile)} }

// Save stores the peers, unless only the order of addresses has changed, as it does
// when a peer is reached by another of them.
func (p PeersFile) Save(peers []Peer) error {
	if old, _ := p.Load(); old != nil && slices.EqualFunc(old, peers, samePeer) {
		peers = old
	}
	return p.File.Save(peers)
}

func samePeer(a, b Peer) bool {
	return bytes.Equal(a.Certificate, b.Certificate) &&
		slices.Equal(slices.Sorted(slices.Values(a.Addrs)), slices.Sorted(slices.Values(b.Addrs)))
}
