package pki

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/base/wire"
)

// A record is a version, one msgpack value, and the cluster key's signature of both.
const (
	recordVersion     = 1
	maxRecord         = 4 << 10
	revocationPurpose = "revocation"
)

// Record is what the cluster key has signed about one name, once verified: a certificate or a revocation.
type Record struct {
	cert       Certificate
	revocation Revocation
}

// Revocation expels a member, and retires its name for good.
type Revocation struct {
	body   revocationBody
	signed []byte
}

type revocationBody struct {
	Name string
	User bool
}

// Name returns the name of the member that was expelled.
func (v Revocation) Name() string { return v.body.Name }

// User reports whether that member was a user.
func (v Revocation) User() bool { return v.body.User }

// Record returns the certificate as a record.
func (c Certificate) Record() Record { return Record{cert: c} }

// Bytes returns the form that [Roster.Verify] reads. The caller must not change it.
func (r Record) Bytes() []byte {
	if r.revocation.signed != nil {
		return r.revocation.signed
	}
	return r.cert.signed
}

func (r Record) name() string {
	if r.revocation.signed != nil {
		return r.revocation.Name()
	}
	return r.cert.Name()
}

func verifyRecord(cluster PublicKey, data []byte) (Record, error) {
	cert, err := Verify(cluster, data)
	if !errors.Is(err, ErrForeign) {
		return cert.Record(), err
	}
	v := Revocation{signed: slices.Clone(data)}
	if err := openRecord(cluster, revocationPurpose, data, &v.body); err != nil {
		return Record{}, err
	}
	return Record{revocation: v}, CheckName(v.Name())
}

func signRecord[Body any](cluster PrivateKey, purpose string, body Body) ([]byte, error) {
	data, err := wire.Marshal(body)
	if err != nil {
		return nil, err
	}
	data = append([]byte{recordVersion}, data...)
	return append(data, ed25519.Sign(cluster.Ed25519(), statement(cluster.Public(), purpose, data))...), nil
}

// openRecord decodes nothing before it has checked the signature.
func openRecord[Body any](cluster PublicKey, purpose string, data []byte, body *Body) error {
	end := len(data) - ed25519.SignatureSize
	if end < 1 || len(data) > maxRecord || !ed25519.Verify(cluster[:], statement(cluster, purpose, data[:end]), data[end:]) {
		return ErrForeign
	}
	if data[0] != recordVersion {
		return fmt.Errorf("the %s has version %d, and this edged reads version %d", purpose, data[0], recordVersion)
	}
	if err := wire.Unmarshal(data[1:end], body); err != nil {
		return fmt.Errorf("%s: %w", purpose, err)
	}
	return nil
}
