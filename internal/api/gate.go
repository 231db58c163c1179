package api

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
)

// ErrToken is the answer to a token that is missing, wrong, revoked or expired.
var ErrToken = fault.New(fault.Refused, "the token is missing, wrong or revoked, or has expired").Fix("Make one on this node with `edged token`.")

// IsToken reports whether an error is [ErrToken].
func IsToken(err error) bool { return errors.Is(err, ErrToken) }

// Node is a [Service] as its listeners need it.
type Node interface {
	Service
	Clearance
	Streams
	Snapshot() discovery.Snapshot
	// For returns the part that deals in tables, as it serves a bearer at a listener.
	For(bearer exchange.Bearer, listener string) Data
}

// Authenticator is the only way from a listener to its node. It is safe for concurrent use.
type Authenticator struct {
	node    Node
	tokens  *TokenStore
	metrics *Metrics
	guesses guesses
}

// NewAuthenticator returns a auth that admits by a tokens.
func NewAuthenticator(node Node, tokens *TokenStore, metrics *Metrics) *Authenticator {
	g := &Authenticator{node: node, tokens: tokens, metrics: metrics}
	g.guesses.from, _ = lru.New[netip.Prefix, guessing](knownGuessers) // only a size below 1 is an error
	return g
}

// Admit returns the session for a secret that came from an address to the named
// listener. It is slow to refuse an address that keeps sending wrong ones.
func (g *Authenticator) Authenticate(ctx context.Context, secret string, from netip.Addr, listener string) (*Session, error) {
	if h := g.tokens.find(secret); h != nil {
		return &Session{auth: g, token: h, data: g.node.For(exchange.Bearer{Token: h.Name, Level: h.Level}, listener)}, nil
	}
	g.metrics.wrongTokens.WithLabelValues(listener).Inc()
	if secret != "" {
		select {
		case <-ctx.Done():
		case <-time.After(g.guesses.fail(from, time.Now())):
		}
	}
	return nil, ErrToken
}

// Healthy reports whether the node can serve. It may be told to anyone.
func (g *Authenticator) Healthy() bool { return g.node.Ousted() == nil }

// A token has 128 random bits, so nobody will guess one. Failures are slowed to spare
// the node, and a right token never is, or a neighbour could lock its bearer out.
const (
	freeGuesses         = 3
	firstWait, lastWait = 100 * time.Millisecond, 2 * time.Second
	forgetGuesses       = 10 * time.Minute
	knownGuessers       = 4096
)

type guesses struct {
	mu   sync.Mutex
	from *lru.Cache[netip.Prefix, guessing]
}

type guessing struct {
	count int
	last  time.Time
}

// fail notes a wrong token, and returns how long its answer must wait.
func (g *guesses) fail(from netip.Addr, now time.Time) time.Duration {
	// One machine has a whole /64 to choose from.
	network, _ := from.Unmap().Prefix(min(from.Unmap().BitLen(), 64))
	g.mu.Lock()
	defer g.mu.Unlock()
	seen, _ := g.from.Get(network)
	if now.Sub(seen.last) > forgetGuesses {
		seen.count = 0
	}
	g.from.Add(network, guessing{min(seen.count+1, 16), now})
	if seen.count < freeGuesses {
		return 0
	}
	return min(firstWait<<(seen.count-freeGuesses), lastWait)
}
