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

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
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
	maxTTL    = 3650 * 24 * time.Hour
	// secretPrefix tells a token from an invitation, and lets a scanner find one that has leaked.
	secretPrefix = "edt_"
)

// TokenRequest describes a token. With no name it is given one, and with no level the node's.
type TokenRequest struct {
	Name     string         `json:"name,omitempty"`
	Level    *privacy.Level `json:"level,omitempty"`
	ReadOnly bool           `json:"read_only,omitempty"`
	// TTL is its life, or 0 for no end.
	TTL time.Duration `json:"ttl_ns,omitempty"`
	// Publish makes it a token that can publish to these streams, and do nothing else.
	Publish []string `json:"publish,omitempty"`
}

// Token is one as it is listed.
type Token struct {
	Name  string        `json:"name"`
	Level privacy.Level `json:"level"`
	// ReadOnly keeps it from publishing events and cancelling jobs.
	ReadOnly bool      `json:"read_only"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"`
	Publish  []string  `json:"publish,omitempty"`
}

// NewToken has the secret, which the node does not keep.
type NewToken struct {
	Token
	Secret string `json:"secret"`
}

// TokenStore is a node's [Tokens].
type TokenStore struct {
	folder state.Folder
	self   func() privacy.Member
	clock  clock.Clock
	// broken is why the file could not be read. No token then works, and none can be made.
	broken error

	mu   sync.Mutex
	held []*heldToken
	// timer runs while any token has a lease.
	timer *time.Timer
	// unsaved says that the disk has yet to learn of an expiry, and saveErr why.
	unsaved, closed bool
	saveErr         error
}

type heldToken struct {
	// TokenStore.mu guards its lease, and the rest never changes.
	state.Token
	// life ends when it is revoked or expires.
	life   context.Context
	revoke context.CancelCauseFunc
	// shown has the failuresShown of each job, by its ID.
	shown sync.Map
}

func hold(t state.Token) *heldToken {
	h := &heldToken{Token: t}
	h.life, h.revoke = context.WithCancelCause(context.Background())
	return h
}

func (h *heldToken) listed() Token {
	t := Token{Name: h.Name, Level: h.Level, ReadOnly: h.ReadOnly, Created: h.Created.UTC(), Publish: h.Publish}
	if h.Lease != nil {
		t.Expires = h.Lease.Ends.Truncate(time.Second).UTC()
	}
	return t
}

// OpenTokenStore reads the tokens in a folder. self returns the node as it is now.
func OpenTokenStore(folder state.Folder, self func() privacy.Member, now clock.Clock) *TokenStore {
	tokens, err := folder.TokensFile().Load()
	k := &TokenStore{folder: folder, self: self, clock: now, broken: err}
	for _, t := range tokens {
		k.held = append(k.held, hold(t))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.expire()
	return k
}

// Warnings says why any token does not work as it should.
func (k *TokenStore) Warnings() []string {
	if k.broken == nil {
		return k.expiryWarnings()
	}
	return []string{"no token works: " + k.broken.Error()}
}

func (k *TokenStore) save(held []*heldToken) error {
	tokens := make([]state.Token, len(held))
	for i, h := range held {
		tokens[i] = h.Token
	}
	return k.folder.TokensFile().Save(tokens)
}

func (k *TokenStore) index(name string) int {
	return slices.IndexFunc(k.held, func(h *heldToken) bool { return h.Name == name })
}

// CreateToken implements [Tokens].
func (k *TokenStore) CreateToken(_ context.Context, req TokenRequest) (NewToken, error) {
	self, secret, now := k.self(), secretPrefix+rand.Text(), k.clock()
	h := hold(state.Token{
		Name: cmp.Or(req.Name, "t-"+strings.ToLower(rand.Text()[:6])), Digest: sha256.Sum256([]byte(secret)),
		Level: *cmp.Or(req.Level, &self.Level), ReadOnly: req.ReadOnly, Created: now.Wall.Truncate(time.Second),
		Publish: slices.Compact(slices.Sorted(slices.Values(req.Publish))),
	})
	if req.TTL != 0 {
		h.Lease = new(clock.NewLease(now, req.TTL))
	}
	k.lockAndExpire()
	defer k.mu.Unlock()
	switch err := cmp.Or(k.broken, pki.CheckName(h.Name)); {
	case err != nil:
		return NewToken{}, err
	case h.Level < 0 || h.Level > self.Level:
		return NewToken{}, fault.New(fault.Invalid, "a token cannot have level %d, as it acts as node %s, which has level %d", h.Level, self.Name, self.Level).
			Fix("Give a level from 0 to %d, or make the token on a higher node.", self.Level)
	case req.TTL < 0 || req.TTL > maxTTL:
		return NewToken{}, fault.New(fault.Invalid, "a token cannot live for %s", req.TTL).Fix("Give --ttl a time above zero and up to %.0fd, or leave it out.", maxTTL.Hours()/24)
	case h.ReadOnly && len(h.Publish) > 0:
		return NewToken{}, fault.New(fault.Invalid, "a token cannot be read-only and publish").Fix("Leave out --read-only or --publish.")
	case k.index(h.Name) >= 0:
		return NewToken{}, fault.New(fault.Invalid, "there is already a token %s", h.Name).Fix("Choose another name, or first run `edged token revoke %s`.", h.Name)
	case len(k.held) >= maxTokens:
		return NewToken{}, fault.New(fault.Failed, "this node already has %d tokens", maxTokens).Fix("Revoke those that are not in use; `edged token list` names them.")
	}
	if len(h.Publish) > 0 {
		h.Level = 0
	}
	held := append(slices.Clone(k.held), h)
	if err := k.save(held); err != nil {
		return NewToken{}, err
	}
	k.held = held
	k.expire()
	return NewToken{h.listed(), secret}, nil
}

// ListTokens implements [Tokens].
func (k *TokenStore) ListTokens(context.Context) (tokens []Token, err error) {
	k.lockAndExpire()
	defer k.mu.Unlock()
	for _, h := range k.held {
		if h.life.Err() == nil {
			tokens = append(tokens, h.listed())
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Compare(a.Name, b.Name) })
	return tokens, k.broken
}

// RevokeToken implements [Tokens]. If the disk fails, the token stops working all the same.
func (k *TokenStore) RevokeToken(_ context.Context, req RevokeRequest) (Token, error) {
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
func (k *TokenStore) find(secret string) *heldToken {
	digest := sha256.Sum256([]byte(secret))
	k.lockAndExpire()
	defer k.mu.Unlock()
	for _, h := range k.held {
		if h.Digest == digest && h.life.Err() == nil && !h.inDoubt() {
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
