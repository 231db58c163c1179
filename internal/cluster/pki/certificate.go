// Package pki says who belongs to a cluster: certificates and revocations signed by
// the cluster key, the roster that merges them, members' signatures, and the
// invitations that lead to a certificate.
//
// It does no I/O, and takes time and randomness as arguments.
package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/privacy"
)

const certificatePurpose = "certificate"

// ErrForeign is the error for a certificate that the cluster key did not sign.
var ErrForeign = errors.New("the certificate is not of this cluster")

// PublicKey is the Ed25519 key of a cluster or a member.
type PublicKey [ed25519.PublicKeySize]byte

// PrivateKey is an Ed25519 seed: any 32 random bytes.
type PrivateKey [ed25519.SeedSize]byte

// Ed25519 returns the key in the standard library's form.
func (k PrivateKey) Ed25519() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k[:]) }

// Public returns the key that verifies k's signatures.
func (k PrivateKey) Public() PublicKey { return PublicKey(k.Ed25519()[ed25519.SeedSize:]) }

// Derive returns a secret that depends on k and the purpose, and reveals neither.
func (k PrivateKey) Derive(purpose string) [32]byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(purpose))
	return [32]byte(mac.Sum(nil))
}

// Format keeps the key out of logs and error messages.
func (PrivateKey) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[private key]") }

// Certificate binds a member's name, level and tags to its key. It never
// expires, since boards have no reliable clock. Only signing and [Verify] make one.
type Certificate struct {
	body    certificateBody
	cluster PublicKey
	signed  []byte
}

type certificateBody struct {
	Epoch  uint64
	Serial uint64
	Key    PublicKey
	Name   string
	Level  privacy.Level
	Tags   []string
	Peak   privacy.Level
	User   bool
}

// Grant is what a certificate says. Signatures are deterministic, so it yields
// the same certificate every time.
type Grant struct {
	Member privacy.Member
	Key    PublicKey
	// Epoch counts the keys that the name has had before, and Serial this key's certificates.
	Epoch, Serial uint64
	// Peak is the highest level that the name has had. The member's own counts too.
	Peak privacy.Level
	User bool
}

// Issue signs a node's certificate with the cluster key.
func Issue(cluster PrivateKey, m privacy.Member, key PublicKey, serial uint64) (Certificate, error) {
	return Grant{Member: m, Key: key, Serial: serial}.Certificate(cluster)
}

// Certificate signs the grant with the cluster key.
func (g Grant) Certificate(cluster PrivateKey) (Certificate, error) {
	m := g.Member
	if err := CheckMember(m); err != nil {
		return Certificate{}, err
	}
	signed, err := signRecord(cluster, certificatePurpose, certificateBody{
		Epoch: g.Epoch, Serial: g.Serial, Key: g.Key, Name: m.Name, Level: m.Level, Peak: max(g.Peak, m.Level), User: g.User,
		Tags: slices.Compact(slices.Sorted(slices.Values(m.Tags))),
	})
	if err != nil {
		return Certificate{}, err
	}
	return Verify(cluster.Public(), signed)
}

// Verify returns the certificate in data, if the cluster key signed it.
func Verify(cluster PublicKey, data []byte) (Certificate, error) {
	c := Certificate{cluster: cluster, signed: slices.Clone(data)}
	if err := openRecord(cluster, certificatePurpose, data, &c.body); err != nil {
		return Certificate{}, err
	}
	if err := CheckMember(c.Member()); err != nil {
		return Certificate{}, err
	}
	return c, nil
}

// Name returns the member's name.
func (c Certificate) Name() string { return c.body.Name }

// Member returns what the certificate says of its holder.
func (c Certificate) Member() privacy.Member {
	return privacy.Member{Name: c.body.Name, Level: c.body.Level, Tags: slices.Clone(c.body.Tags)}
}

// User reports whether the member is a user, which has no tables and runs no daemon.
func (c Certificate) User() bool { return c.body.User }

// Peak returns the highest level that the name has had, whatever it has now.
func (c Certificate) Peak() int { return int(max(c.body.Peak, c.body.Level)) }

// Key returns the member's key.
func (c Certificate) Key() PublicKey { return c.body.Key }

// Cluster returns the key that signed the certificate.
func (c Certificate) Cluster() PublicKey { return c.cluster }

// Epoch counts the keys that the name has had before this one.
func (c Certificate) Epoch() uint64 { return c.body.Epoch }

// Serial numbers the certificates of one key.
func (c Certificate) Serial() uint64 { return c.body.Serial }

// Equal reports whether c and o are one certificate.
func (c Certificate) Equal(o Certificate) bool { return bytes.Equal(c.signed, o.signed) }

// Covers reports whether c gives the holder of o all that o does.
func (c Certificate) Covers(o Certificate) bool {
	lost := func(tag string) bool { return !slices.Contains(c.body.Tags, tag) }
	return c.body.Key == o.body.Key && c.body.Level >= o.body.Level && !slices.ContainsFunc(o.body.Tags, lost)
}

func (c Certificate) grant() Grant {
	return Grant{Member: c.Member(), Key: c.body.Key, Epoch: c.body.Epoch, Serial: c.body.Serial, Peak: c.body.Peak, User: c.body.User}
}

// Bytes returns the form that [Verify] reads. The caller must not change it.
func (c Certificate) Bytes() []byte { return c.signed }

// Signed reports whether sig is the holder's signature of msg for the purpose.
func (c Certificate) Signed(purpose string, msg, sig []byte) bool {
	return ed25519.Verify(c.body.Key[:], statement(c.cluster, purpose, msg), sig)
}

// Identity is a member's key and its certificate.
type Identity struct {
	Key         PrivateKey
	Certificate Certificate
}

// NewIdentity checks that cert is of the cluster and is for key.
func NewIdentity(cluster PublicKey, key PrivateKey, cert []byte) (Identity, error) {
	c, err := Verify(cluster, cert)
	if err != nil {
		return Identity{}, err
	}
	if c.Key() != key.Public() {
		return Identity{}, errors.New("the certificate is for another key")
	}
	return Identity{Key: key, Certificate: c}, nil
}

// Sign signs msg. The signature is good for no other purpose and no other cluster.
func (id Identity) Sign(purpose string, msg []byte) []byte {
	return ed25519.Sign(id.Key.Ed25519(), statement(id.Certificate.cluster, purpose, msg))
}

// statement is what a key really signs. Its prefix differs from libp2p's, which
// signs handshakes with the same key.
func statement(cluster PublicKey, purpose string, msg []byte) []byte {
	b := append([]byte("edged signature\x00"), cluster[:]...)
	b = binary.AppendUvarint(b, uint64(len(purpose)))
	return append(append(b, purpose...), msg...)
}
