package catalog

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// An advert reaches every node by way of any other, and must serve while its owner is
// down. So it has each shard as anyone may see it, and each fuller view encrypted for the
// nodes that may see that. Keys and nonces are derived, so the same offer gives the same bytes.

const (
	formatVersion = 2
	// padding is what a sealed view's length is rounded up to.
	padding = 256
)

// PublicKey is a member's Ed25519 key. Only a [Keyring] looks inside it.
type PublicKey = [ed25519.PublicKeySize]byte

// Reader is a node for which an offer is sealed.
type Reader struct {
	privacy.Member
	Key PublicKey
}

// Keyring returns the secret that a node shares with the holder of another key.
type Keyring func(peer PublicKey) ([]byte, error)

type encoded struct {
	Version   int
	Shards    []Shard
	Forgotten []Forgotten `msgpack:",omitempty"`
	Owner     PublicKey
	Audiences []audience   `msgpack:",omitempty"`
	Views     []sealedView `msgpack:",omitempty"`
}

// audience is one key, wrapped for each of some nodes.
type audience struct {
	ID      []byte
	Names   []string
	Wrapped [][]byte
}

type sealedView struct {
	Shard int
	// Audience is byColumns for a replica's policy, whose key is the list of its columns. The
	// other copies know that, and must honour the policy even if they are not on its allow list.
	Audience int
	Sealed   []byte
}

const byColumns = -1

func mac(key []byte, parts ...any) []byte {
	h := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(h, "edged catalog%x", parts) // a hash takes every write
	return h.Sum(nil)
}

func aead(key []byte) cipher.AEAD {
	block, _ := aes.NewCipher(mac(key, "cipher")) // only a key of another length is an error
	gcm, _ := cipher.NewGCM(block)
	return gcm
}

func seal(key, plain []byte) []byte {
	padded := append(binary.BigEndian.AppendUint32(nil, uint32(len(plain))), plain...)
	padded = append(padded, make([]byte, padding-len(padded)%padding)...)
	gcm := aead(key)
	nonce := mac(key, "nonce", padded)[:gcm.NonceSize()]
	return gcm.Seal(slices.Clip(nonce), nonce, padded, nil)
}

func unseal(key, sealed []byte) (s Shard, err error) {
	gcm := aead(key)
	if len(sealed) < gcm.NonceSize() {
		return s, wire.ErrMalformed
	}
	padded, err := gcm.Open(nil, sealed[:gcm.NonceSize()], sealed[gcm.NonceSize():], nil)
	if err != nil || len(padded) < 4 || uint64(binary.BigEndian.Uint32(padded)) > uint64(len(padded)-4) {
		return s, wire.ErrMalformed
	}
	err = wire.Unmarshal(padded[4:4+binary.BigEndian.Uint32(padded)], &s)
	return s, err
}

func columnsKey(s Shard) []byte {
	var names []string
	for _, c := range s.Columns {
		names = append(names, sqltree.Fold(c.Name))
	}
	slices.Sort(names)
	return mac(nil, sqltree.Fold(s.Table), s.Replica, names)
}

// sealer encodes one offer.
type sealer struct {
	encoded
	keyring Keyring
}

// key returns the index and the key of the audience of some readers.
func (e *sealer) key(readers []Reader) (int, []byte, error) {
	own, err := e.keyring(e.Owner)
	if err != nil {
		return 0, nil, err
	}
	var keys [][]byte
	for _, r := range readers {
		keys = append(keys, r.Key[:])
	}
	key := mac(own, "audience", keys)
	a := audience{ID: mac(key, "id")[:16]}
	if i := slices.IndexFunc(e.Audiences, func(o audience) bool { return bytes.Equal(o.ID, a.ID) }); i >= 0 {
		return i, key, nil
	}
	for _, r := range readers {
		shared, err := e.keyring(r.Key)
		if err != nil {
			return 0, nil, fmt.Errorf("the key of %s is unusable: %w", r.Name, err)
		}
		wrapped := mac(shared, "wrap", a.ID)
		subtle.XORBytes(wrapped, wrapped, key)
		a.Names = append(a.Names, r.Name)
		a.Wrapped = append(a.Wrapped, wrapped)
	}
	e.Audiences = append(e.Audiences, a)
	return len(e.Audiences) - 1, key, nil
}

// add enters a shard, with each view of it that some readers have beyond the public one.
func (e *sealer) add(s Shard, p Policy, readers []Reader) error {
	public, place := s.SeenBy(p, privacy.Label.Public), len(e.Shards)
	e.Shards = append(e.Shards, public)
	if len(p.Labels()) == 0 {
		return nil
	}
	open, err := wire.Marshal(public)
	if err != nil {
		return err
	}
	var views []string
	audiences := map[string][]Reader{string(open): {}}
	for _, r := range readers {
		seen := s
		if r.Key != e.Owner {
			seen = s.SeenBy(p, ClearanceOf(r.Member))
		}
		view, err := wire.Marshal(seen)
		if err != nil {
			return err
		}
		if audiences[string(view)] == nil {
			views = append(views, string(view))
		}
		audiences[string(view)] = append(audiences[string(view)], r)
	}
	for _, view := range views {
		i, key, err := e.key(audiences[view])
		if err != nil {
			return err
		}
		e.Views = append(e.Views, sealedView{place, i, seal(key, []byte(view))})
	}
	if s.Replica == "" || !public.Hidden || s.Hidden || len(s.Columns) == 0 {
		return nil
	}
	policy, err := wire.Marshal(Shard{Policy: s.Policy, Stored: s.Stored})
	e.Views = append(e.Views, sealedView{place, byColumns, seal(columnsKey(s), policy)})
	return err
}

// Encode returns an offer as the advert of its owner, who is among the readers, carries it.
// policy returns the one that holds for a shard, given its replicas.
func Encode(o Offer, policy func(Shard) Policy, owner PublicKey, keyring Keyring, readers []Reader) ([]byte, error) {
	e := &sealer{encoded{Version: formatVersion, Forgotten: o.Forgotten, Owner: owner}, keyring}
	for _, s := range o.Shards {
		if err := e.add(s, policy(s), readers); err != nil {
			return nil, err
		}
	}
	return wire.Marshal(e.encoded)
}

// Sealed is an offer as anyone may read it, with the rest still encrypted.
type Sealed struct {
	Offer
	encoded encoded
}

// Decode reads what Encode wrote. No bytes are no shards.
func Decode(data []byte) (Sealed, error) {
	if len(data) == 0 {
		return Sealed{}, nil
	}
	// The version is read first, since the rest of a newer one may not decode.
	var head struct{ Version int }
	if err := wire.Unmarshal(data, &head); err != nil {
		return Sealed{}, err
	}
	if head.Version > formatVersion {
		return Sealed{}, fmt.Errorf("it has version %d, and this build reads up to %d; upgrade edged on this machine", head.Version, formatVersion)
	}
	var e encoded
	if err := wire.Unmarshal(data, &e); err != nil {
		return Sealed{}, err
	}
	for _, v := range e.Views {
		if v.Shard < 0 || v.Shard >= len(e.Shards) || v.Audience < byColumns || v.Audience >= len(e.Audiences) {
			return Sealed{}, errors.New("it has a view of no shard")
		}
	}
	return Sealed{Offer{e.Shards, e.Forgotten}, e}, nil
}

// Open returns the offer with the views that were sealed for a node. One that was sealed
// for an earlier key of that name stays encrypted.
func (s Sealed) Open(name string, keyring Keyring) Offer {
	o := Offer{slices.Clone(s.Shards), s.Forgotten}
	if len(s.encoded.Views) == 0 {
		return o
	}
	shared, err := keyring(s.encoded.Owner)
	if err != nil {
		return o
	}
	for _, v := range s.encoded.Views {
		if v.Audience == byColumns {
			continue
		}
		a := s.encoded.Audiences[v.Audience]
		i := slices.Index(a.Names, name)
		if i < 0 || i >= len(a.Wrapped) || len(a.Wrapped[i]) != sha256.Size {
			continue
		}
		key := mac(shared, "wrap", a.ID)
		subtle.XORBytes(key, key, a.Wrapped[i])
		if shard, err := unseal(key, v.Sealed); err == nil {
			o.Shards[v.Shard] = shard
		}
	}
	return o
}

// OpenPolicy returns a hidden shard of the offer with its whole policy, if another copy has the same columns.
func (s Sealed) OpenPolicy(hidden, other Shard) Shard {
	for _, v := range s.encoded.Views {
		if v.Audience != byColumns || s.Shards[v.Shard].Table != hidden.Table {
			continue
		}
		if whole, err := unseal(columnsKey(other), v.Sealed); err == nil {
			hidden.Policy, hidden.Stored = whole.Policy, whole.Stored
		}
	}
	return hidden
}
