package discovery

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	advertPurpose = "advert/1"
	// advertVersion rises only for a change that an older build would misread.
	advertVersion = 1
	maxCatalog    = 1 << 20
	maxAdvert     = maxCatalog + 16<<10
)

// advertHead is what adverts of every version have, so that any node can keep the
// newest and pass it on. Seq counts a node's adverts, so no clock orders them.
type advertHead struct {
	Version int
	Seq     uint64
}

// advertBody is what a node signs.
type advertBody struct {
	Version   int
	Seq       uint64
	Offer     Offer
	Addrs     []string
	KeyHolder bool `msgpack:",omitempty"`
}

// advert is a verified advert. The zero advert stands for none.
type advert struct {
	advertBody
	// author is the certificate that it came with, which may since have been superseded.
	author pki.Certificate
	digest digest
	signed state.Advert
}

type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:len(digest{})])
}

func (a advert) version() version { return version{a.author.Epoch(), a.Seq, a.digest} }

// version orders one node's adverts. The digest breaks ties, so that all agree
// even when a node has lost count and signed two with one number. A replaced node's
// last advert stands until its successor's first, so that its shards are never forgotten.
type version struct {
	Epoch  uint64
	Seq    uint64
	Digest digest
}

func (v version) after(o version) bool {
	return cmp.Or(cmp.Compare(v.Epoch, o.Epoch), cmp.Compare(v.Seq, o.Seq), bytes.Compare(v.Digest[:], o.Digest[:])) > 0
}

func checkOffer(o Offer) error {
	if len(o.Catalog) > maxCatalog {
		return fault.New(fault.Invalid, "the description of this node's tables takes %d bytes, and the limit is %d", len(o.Catalog), maxCatalog).
			Fix("Serve fewer tables or columns from this node.")
	}
	if o.CPUs < 0 || o.Speed < 0 || math.IsNaN(o.Speed) || math.IsInf(o.Speed, 0) {
		return fmt.Errorf("an offer of %d CPUs at speed %v makes no sense", o.CPUs, o.Speed)
	}
	return nil
}

// advertID says which advert of one node is held.
type advertID struct {
	Name    string
	Version version
}

// advertSet is the adverts that a node holds, in the order of their authors' names.
type advertSet []advert

func (set advertSet) ids() []advertID {
	ids := make([]advertID, len(set))
	for i, a := range set {
		ids[i] = advertID{a.author.Name(), a.version()}
	}
	return ids
}

// digest is equal on two nodes exactly when a sync between them would move nothing.
func (set advertSet) digest() digest {
	var b []byte
	for _, a := range set {
		b = append(append(b, a.author.Name()...), 0)
		b = binary.AppendUvarint(b, a.author.Epoch())
		b = append(b, a.digest[:]...)
	}
	return digestOf(b)
}

// missingFrom returns those that a node lacks, or holds in an older version.
func (set advertSet) missingFrom(theirs []advertID) []state.Advert {
	have := make(map[string]version, len(set))
	for _, id := range theirs[:min(len(theirs), pki.MaxMembers)] {
		have[id.Name] = id.Version
	}
	var missing []state.Advert
	for _, a := range set {
		if a.version().after(have[a.author.Name()]) {
			missing = append(missing, a.signed)
		}
	}
	return missing
}
