package pki

import (
	"crypto/ecdh"
	"crypto/sha512"

	"filippo.io/edwards25519"
)

// Agree returns a secret that only k's holder and peer's can work out. It is X25519
// on the two Ed25519 keys, converted as in RFC 7748 and RFC 8032, and must be hashed before use.
func (k PrivateKey) Agree(peer PublicKey) ([]byte, error) {
	point, err := new(edwards25519.Point).SetBytes(peer[:])
	if err != nil {
		return nil, err
	}
	public, err := ecdh.X25519().NewPublicKey(point.BytesMontgomery())
	if err != nil {
		return nil, err
	}
	scalar := sha512.Sum512(k[:])
	private, err := ecdh.X25519().NewPrivateKey(scalar[:32])
	if err != nil {
		return nil, err
	}
	return private.ECDH(public)
}
