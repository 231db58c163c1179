package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/pki"
	"github.com/edged/edged/internal/state"
	"github.com/edged/edged/privacy"
)

// Tokens is the part of a [Service] that says who may use the listeners.
type Tokens interface {
	CreateToken(ctx context.Context, req TokenRequest) (NewToken, error)
	// ListTokens lists them by name.
	ListTokens(ctx context.Context) ([]Token, error)
	// RevokeToken also ends all that the token is doing.
	RevokeToken(ctx context.Context, req RevokeRequest) (Token, error)
}

const (
	tokensPath      = "/v1/tokens"
	revokeTokenPath = "/v1/tokens/revocations"

	maxTokens = 256
	// secretPrefix tells a token from an invitation, and lets a scanner find one that has leaked.
	secretPrefix = "edt_"
)

// TokenRequest describes a token. With no name it is given one, and with no level the node's.
type TokenRequest struct {
	Name     string         `json:"name,omitempty"`
	Level    *privacy.Level `json:"level,omitempty"`
	ReadOnly bool           `json:"read_only,omitempty"`
}

// Token is one as it is listed.
type Token struct {
	Name  string        `json:"name"`
	Level privacy.Level `json:"level"`
	// ReadOnly keeps it from publishing events and cancelling jobs.
	ReadOnly bool      `json:"read_only"`
	Created  time.Time `json:"created"`
}

// NewToken has the secret, which the node does not keep.
type NewToken struct {
	Token
	Secret string `json:"secret"`
}

// Keyring is a node's [Tokens].
type Keyring struct {
	folder state.Folder
	self   func() privacy.Member
	// broken is why the file could not be read. No token then works, and none can be made.
	broken error

	mu   sync.Mutex
	held []*heldToken
}

type heldToken struct {
	state.Token
	// life ends when it is revoked.
	life   context.Context
	revoke context.CancelCauseFunc
}

func hold(t state.Token) *heldToken {
	h := &heldToken{Token: t}
	h.life, h.revoke = context.WithCancelCause(context.Background())
	return h
}

func (h *heldToken) listed() Token { return Token{h.Name, h.Level, h.ReadOnly, h.Created.UTC()} }

// OpenKeyring reads the tokens in a folder. self returns the node as it is now.
func OpenKeyring(folder state.Folder, self func() privacy.Member) *Keyring {
	tokens, err := folder.Tokens()
	k := &Keyring{folder: folder, self: self, broken: err}
	if err == nil {
		for _, t := range tokens {
			k.held = append(k.held, hold(t))
		}
	}
	return k
}

// Warnings says why no token works, if that is so.
func (k *Keyring) Warnings() []string {
	if k.broken == nil {
		return nil
	}
	return []string{"no token works: " + k.broken.Error()}
}

func (k *Keyring) save(held []*heldToken) error {
	tokens := make([]state.Token, len(held))
	for i, h := range held {
		tokens[i] = h.Token
	}
	return k.folder.SaveTokens(tokens)
}

func (k *Keyring) index(name string) int {
	return slices.IndexFunc(k.held, func(h *heldToken) bool { return h.Name == name })
}

// CreateToken implements [Tokens].
func (k *Keyring) CreateToken(_ context.Context, req TokenRequest) (NewToken, error) {
	self, secret := k.self(), secretPrefix+rand.Text()
	h := hold(state.Token{
		Name: cmp.Or(req.Name, "t-"+strings.ToLower(rand.Text()[:6])), Digest: sha256.Sum256([]byte(secret)),
		Level: *cmp.Or(req.Level, &self.Level), ReadOnly: req.ReadOnly, Created: time.Now().Truncate(time.Second),
	})
	k.mu.Lock()
	defer k.mu.Unlock()
	switch err := cmp.Or(k.broken, pki.CheckName(h.Name)); {
	case err != nil:
		return NewToken{}, err
	case h.Level < 0 || h.Level > self.Level:
		return NewToken{}, fault.New(fault.Invalid, "a token cannot have level %d, as it acts as node %s, which has level %d", h.Level, self.Name, self.Level).
			Fix("Give a level from 0 to %d, or make the token on a higher node.", self.Level)
	case k.index(h.Name) >= 0:
		return NewToken{}, fault.New(fault.Invalid, "there is already a token %s", h.Name).Fix("Choose another name, or first run `edged token revoke %s`.", h.Name)
	case len(k.held) >= maxTokens:
		return NewToken{}, fault.New(fault.Failed, "this node already has %d tokens", maxTokens).Fix("Revoke those that are not in use; `edged token list` names them.")
	}
	held := append(slices.Clone(k.held), h)
	slices.SortFunc(held, func(a, b *heldToken) int { return cmp.Compare(a.Name, b.Name) })
	if err := k.save(held); err != nil {
		return NewToken{}, err
	}
	k.held = held
	return NewToken{h.listed(), secret}, nil
}

// ListTokens implements [Tokens].
func (k *Keyring) ListTokens(context.Context) (tokens []Token, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, h := range k.held {
		if h.life.Err() == nil {
			tokens = append(tokens, h.listed())
		}
	}
	return tokens, k.broken
}

// RevokeToken implements [Tokens]. If the disk fails, the token stops working all the same.
func (k *Keyring) RevokeToken(_ context.Context, req RevokeRequest) (Token, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	i := k.index(req.Name)
	if i < 0 {
		return Token{}, cmp.Or[error](k.broken, fault.New(fault.Invalid, "this node has no token of that name").Fix("`edged token list` names them."))
	}
	h, rest := k.held[i], slices.Delete(slices.Clone(k.held), i, i+1)
	h.revoke(ErrToken)
	if err := k.save(rest); err != nil {
		return Token{}, fault.New(fault.Failed, "token %s would work again after a restart: %s", h.Name, fault.From(err).Cause).Fix("Mend the disk, and revoke it again.")
	}
	k.held = rest
	return h.listed(), nil
}

// find compares digests, so its time tells nothing of a secret.
func (k *Keyring) find(secret string) *heldToken {
	digest := sha256.Sum256([]byte(secret))
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, h := range k.held {
		if h.Digest == digest && h.life.Err() == nil {
			return h
		}
	}
	return nil
}

// CreateToken implements [Tokens].
func (c *Client) CreateToken(ctx context.Context, req TokenRequest) (NewToken, error) {
	return call[NewToken](ctx, c, http.MethodPost, tokensPath, req)
}

// ListTokens implements [Tokens].
func (c *Client) ListTokens(ctx context.Context) ([]Token, error) {
	return call[[]Token](ctx, c, http.MethodGet, tokensPath, nil)
}

// RevokeToken implements [Tokens].
func (c *Client) RevokeToken(ctx context.Context, req RevokeRequest) (Token, error) {
	return call[Token](ctx, c, http.MethodPost, revokeTokenPath, req)
}
