package api

import (
	"context"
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
	node     Node
	tokens   *TokenStore
	metrics  *Metrics
	throttle *throttle
}

// NewAuthenticator returns one that admits the bearers of a store's tokens.
func NewAuthenticator(node Node, tokens *TokenStore, metrics *Metrics) *Authenticator {
	return &Authenticator{node: node, tokens: tokens, metrics: metrics, throttle: newThrottle()}
}

// Authenticate returns the session for a secret that came from an address to the named
// listener. It is slow to refuse an address that keeps sending wrong ones.
func (a *Authenticator) Authenticate(ctx context.Context, secret string, from netip.Addr, listener string) (*Session, error) {
	if token := a.tokens.find(secret); token != nil {
		return &Session{auth: a, token: token, data: a.node.For(exchange.Bearer{Token: token.Name, Level: token.Level}, listener)}, nil
	}
	a.metrics.wrongTokens.WithLabelValues(listener).Inc()
	if secret != "" {
		select {
		case <-ctx.Done():
		case <-time.After(a.throttle.fail(from, time.Now())):
		}
	}
	return nil, ErrToken
}

// Healthy reports whether the node can serve. It may be told to anyone.
func (a *Authenticator) Healthy() bool { return a.node.Ousted() == nil }

// A token has 128 random bits, so nobody will guess one. Failures are slowed to spare
// the node, and a right token never is, or a neighbour could lock its bearer out.
const (
	// After freeFailures, the delay doubles from minDelay to maxDelay.
	freeFailures       = 3
	minDelay, maxDelay = 100 * time.Millisecond, 2 * time.Second
	// maxFailures is where counting stops, so that the doubling cannot overflow.
	maxFailures = 16
	// The throttle remembers maxNetworks, each for failureMemory after its last failure.
	maxNetworks   = 4096
	failureMemory = 10 * time.Minute
)

// throttle counts wrong tokens by the network that they came from.
type throttle struct {
	mu       sync.Mutex
	networks *lru.Cache[netip.Prefix, failures]
}

type failures struct {
	count int
	last  time.Time
}

func newThrottle() *throttle {
	networks, _ := lru.New[netip.Prefix, failures](maxNetworks) // only a size below 1 is an error
	return &throttle{networks: networks}
}

// fail notes a wrong token, and returns how long its answer must wait.
func (t *throttle) fail(from netip.Addr, now time.Time) time.Duration {
	// One machine has a whole /64 to choose from.
	network, _ := from.Unmap().Prefix(min(from.Unmap().BitLen(), 64))
	t.mu.Lock()
	defer t.mu.Unlock()
	seen, _ := t.networks.Get(network)
	if now.Sub(seen.last) > failureMemory {
		seen.count = 0
	}
	t.networks.Add(network, failures{min(seen.count+1, maxFailures), now})
	if seen.count < freeFailures {
		return 0
	}
	return min(minDelay<<(seen.count-freeFailures), maxDelay)
}
