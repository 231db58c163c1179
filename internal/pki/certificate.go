// Package pki says who belongs to a cluster: certificates signed by the cluster
// key, members' signatures, and the invitations that lead to a certificate.
//
// It does no I/O, and takes time and randomness as arguments.
package pki

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/wire"
	"github.com/edged/edged/privacy"
)

const (
	certificateVersion = 1
	certificatePurpose = "certificate"
	maxCertificate     = 4 << 10
)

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

// Derive returns a secret that depends on k and the label, and reveals neither.
func (k PrivateKey) Derive(label string) [32]byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(label))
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
	Serial uint64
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
	body, err := wire.Marshal(certificateBody{
		Serial: g.Serial, Key: g.Key, Name: m.Name, Level: m.Level, Peak: max(g.Peak, m.Level), User: g.User,
		Tags: slices.Compact(slices.Sorted(slices.Values(m.Tags))),
	})
	if err != nil {
		return Certificate{}, err
	}
	body = append([]byte{certificateVersion}, body...)
	sig := ed25519.Sign(cluster.Ed25519(), statement(cluster.Public(), certificatePurpose, body))
	return Verify(cluster.Public(), append(body, sig...))
}

// Verify returns the certificate in data, if the cluster key signed it. Nothing
// is decoded before the signature is checked.
func Verify(cluster PublicKey, data []byte) (Certificate, error) {
	end := len(data) - ed25519.SignatureSize
	if end < 1 || len(data) > maxCertificate ||
		!ed25519.Verify(cluster[:], statement(cluster, certificatePurpose, data[:end]), data[end:]) {
		return Certificate{}, ErrForeign
	}
	if data[0] != certificateVersion {
		return Certificate{}, fmt.Errorf("the certificate has version %d, and this edged reads version %d", data[0], certificateVersion)
	}
	c := Certificate{cluster: cluster, signed: slices.Clone(data)}
	if err := wire.Unmarshal(data[1:end], &c.body); err != nil {
		return Certificate{}, fmt.Errorf("certificate: %w", err)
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

// Serial orders a cluster's certificates. Of two for one name, the higher holds.
func (c Certificate) Serial() uint64 { return c.body.Serial }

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
