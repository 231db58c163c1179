package pki

import (
	"slices"

	"github.com/edged/edged/internal/base/fault"
)

// MaxTokenAddrs is the number of addresses that a token carries at most.
const MaxTokenAddrs = 8

const (
	tokenPrefix  = "edged-"
	tokenVersion = 1
)

// Secret is the random part of a token.
type Secret [16]byte

// Token is what an invited member needs in order to join. It has no expiry of its
// own, because only the inviting node's clock counts.
type Token struct {
	Cluster PublicKey
	Inviter PublicKey // the only node to which the secret is shown
	Secret  Secret
	Addrs   []string // the inviter's, as host:port
}

// Encode returns the token as text. Addresses past the limits are left out.
func (t Token) Encode() string {
	b := slices.Concat([]byte{tokenVersion}, t.Cluster[:], t.Inviter[:], t.Secret[:])
	for _, addr := range t.Addrs[:min(len(t.Addrs), MaxTokenAddrs)] {
		if len(addr) <= 255 {
			b = append(append(b, byte(len(addr))), addr...)
		}
	}
	return sealText(tokenPrefix, b)
}

// ParseToken reads a token, in any letter case and with any white space.
func ParseToken(text string) (Token, error) {
	mistyped := fault.New(fault.Invalid, "the token is mistyped or cut short").
		Fix("Copy all of what `edged invite` printed, from %q to the end.", tokenPrefix)
	b, ok := openText(tokenPrefix, text)
	if !ok {
		return Token{}, mistyped
	}
	if b[0] > tokenVersion {
		return Token{}, fault.New(fault.Invalid, "the token was made by a newer edged").Fix("Upgrade edged on this machine.")
	}
	var t Token
	if b[0] != tokenVersion || len(b) < 1+len(t.Cluster)+len(t.Inviter)+len(t.Secret) {
		return Token{}, mistyped
	}
	b = b[1:]
	for _, field := range [][]byte{t.Cluster[:], t.Inviter[:], t.Secret[:]} {
		b = b[copy(field, b):]
	}
	for len(b) > 0 {
		end := 1 + int(b[0])
		if end > len(b) || len(t.Addrs) == MaxTokenAddrs {
			return Token{}, mistyped
		}
		t.Addrs, b = append(t.Addrs, string(b[1:end])), b[end:]
	}
	return t, nil
}
