package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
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
	// loadErr is why the file could not be read. No token then works, and none can be made.
	loadErr error

	mu     sync.Mutex
	tokens []*liveToken
	// timer runs while any token has a lifetime.
	timer *time.Timer
	// unsaved says that the disk has yet to learn of an expiry, and saveErr why.
	unsaved, closed bool
	saveErr         error
}

// liveToken is a token that is in force.
type liveToken struct {
	// TokenStore.mu guards its lifetime, and the rest never changes.
	state.Token
	// span ends when it is revoked or expires. It holds no work, so to end it never blocks.
	span *life.Span
	// shown has the failuresShown of each job, by its ID.
	shown sync.Map
}

func newLiveToken(t state.Token) *liveToken { return &liveToken{Token: t, span: life.New()} }

func (t *liveToken) listed() Token {
	listed := Token{Name: t.Name, Level: t.Level, ReadOnly: t.ReadOnly, Created: t.Created.UTC(), Publish: t.Publish}
	if t.Lifetime != nil {
		listed.Expires = t.Lifetime.Ends.Truncate(time.Second).UTC()
	}
	return listed
}

// OpenTokenStore reads the tokens in a folder. self returns the node as it is now.
func OpenTokenStore(folder state.Folder, self func() privacy.Member, now clock.Clock) *TokenStore {
	tokens, err := folder.TokensFile().Load()
	s := &TokenStore{folder: folder, self: self, clock: now, loadErr: err}
	for _, t := range tokens {
		s.tokens = append(s.tokens, newLiveToken(t))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	return s
}

// Warnings says why any token does not work as it should.
func (s *TokenStore) Warnings() []string {
	if s.loadErr == nil {
		return s.expiryWarnings()
	}
	return []string{"no token works: " + s.loadErr.Error()}
}

func (s *TokenStore) save(held []*liveToken) error {
	tokens := make([]state.Token, len(held))
	for i, t := range held {
		tokens[i] = t.Token
	}
	return s.folder.TokensFile().Save(tokens)
}

func (s *TokenStore) index(name string) int {
	return slices.IndexFunc(s.tokens, func(t *liveToken) bool { return t.Name == name })
}

// CreateToken implements [Tokens].
func (s *TokenStore) CreateToken(_ context.Context, req TokenRequest) (NewToken, error) {
	self, secret, now := s.self(), secretPrefix+rand.Text(), s.clock()
	t := newLiveToken(state.Token{
		Name: cmp.Or(req.Name, "t-"+strings.ToLower(rand.Text()[:6])), Digest: sha256.Sum256([]byte(secret)),
		Level: *cmp.Or(req.Level, &self.Level), ReadOnly: req.ReadOnly, Created: now.Wall.Truncate(time.Second),
		Publish: slices.Compact(slices.Sorted(slices.Values(req.Publish))),
	})
	if req.TTL != 0 {
		t.Lifetime = new(clock.NewLifetime(now, req.TTL))
	}
	s.lockAndExpire()
	defer s.mu.Unlock()
	switch err := cmp.Or(s.loadErr, pki.CheckName(t.Name)); {
	case err != nil:
		return NewToken{}, err
	case t.Level < 0 || t.Level > self.Level:
		return NewToken{}, fault.New(fault.Invalid, "a token cannot have level %d, as it acts as node %s, which has level %d", t.Level, self.Name, self.Level).
			Fix("Give a level from 0 to %d, or make the token on a higher node.", self.Level)
	case req.TTL < 0 || req.TTL > maxTTL:
		return NewToken{}, fault.New(fault.Invalid, "a token cannot live for %s", req.TTL).Fix("Give --ttl a time above zero and up to %.0fd, or leave it out.", maxTTL.Hours()/24)
	case t.ReadOnly && len(t.Publish) > 0:
		return NewToken{}, fault.New(fault.Invalid, "a token cannot be read-only and publish").Fix("Leave out --read-only or --publish.")
	case s.index(t.Name) >= 0:
		return NewToken{}, fault.New(fault.Invalid, "there is already a token %s", t.Name).Fix("Choose another name, or first run `edged token revoke %s`.", t.Name)
	case len(s.tokens) >= maxTokens:
		return NewToken{}, fault.New(fault.Failed, "this node already has %d tokens", maxTokens).Fix("Revoke those that are not in use; `edged token list` names them.")
	}
	if len(t.Publish) > 0 {
		t.Level = 0
	}
	held := append(slices.Clone(s.tokens), t)
	if err := s.save(held); err != nil {
		return NewToken{}, err
	}
	s.tokens = held
	s.expire()
	return NewToken{t.listed(), secret}, nil
}

// ListTokens implements [Tokens].
func (s *TokenStore) ListTokens(context.Context) (tokens []Token, err error) {
	s.lockAndExpire()
	defer s.mu.Unlock()
	for _, t := range s.tokens {
		if t.span.Err() == nil {
			tokens = append(tokens, t.listed())
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Compare(a.Name, b.Name) })
	return tokens, s.loadErr
}

// RevokeToken implements [Tokens]. If the disk fails, the token stops working all the same.
func (s *TokenStore) RevokeToken(_ context.Context, req RevokeRequest) (Token, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.index(req.Name)
	if i < 0 {
		return Token{}, cmp.Or[error](s.loadErr, fault.New(fault.Invalid, "this node has no token of that name").Fix("`edged token list` names them."))
	}
	t, rest := s.tokens[i], slices.Delete(slices.Clone(s.tokens), i, i+1)
	t.span.End(ErrToken)
	if err := s.save(rest); err != nil {
		return Token{}, fault.New(fault.Failed, "token %s would work again after a restart: %s", t.Name, fault.From(err).Cause).Fix("Mend the disk, and revoke it again.")
	}
	s.tokens = rest
	return t.listed(), nil
}

// find compares digests, so its time tells nothing of a secret.
func (s *TokenStore) find(secret string) *liveToken {
	digest := sha256.Sum256([]byte(secret))
	s.lockAndExpire()
	defer s.mu.Unlock()
	for _, t := range s.tokens {
		if t.Digest == digest && t.span.Err() == nil && !t.clockWentBack() {
			return t
		}
	}
	return nil
}
