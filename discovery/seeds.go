package discovery

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

// seeds dials the configured addresses, for ever.
type seeds struct {
	span *life.Span
	mesh *mesh.Mesh
	log  *slog.Logger

	mu     sync.Mutex // guards byAddr
	byAddr map[string]*seed
}

type seed struct {
	stop  context.CancelFunc
	tried atomic.Bool
}

func newSeeds(span *life.Span, m *mesh.Mesh, log *slog.Logger) *seeds {
	return &seeds{span: span, mesh: m, log: log, byAddr: map[string]*seed{}}
}

func checkSeeds(addrs []string) error {
	if len(addrs) > pki.MaxMembers {
		return fault.New(fault.Invalid, "peers has %d addresses", len(addrs)).Fix("List at most %d; one that answers is enough.", pki.MaxMembers)
	}
	for _, addr := range addrs {
		if err := mesh.CheckAddr(addr); err != nil {
			return err
		}
	}
	return nil
}

// set replaces the addresses.
func (ss *seeds) set(addrs []string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for addr, s := range ss.byAddr {
		if !slices.Contains(addrs, addr) {
			s.stop()
			delete(ss.byAddr, addr)
		}
	}
	for _, addr := range addrs {
		if ss.byAddr[addr] == nil {
			ctx, stop := context.WithCancel(ss.span)
			s := &seed{stop: stop}
			ss.byAddr[addr] = s
			ss.span.Go(func() { ss.keepDialling(ctx, addr, s) })
		}
	}
}

// keepDialling costs nothing while the member at the address is connected.
func (ss *seeds) keepDialling(ctx context.Context, addr string, s *seed) {
	logged := ""
	for backoff := minBackoff; ; backoff = nextBackoff(backoff, ss.mesh.Peers()) {
		if err := ss.mesh.Dialer.DialAddr(ctx, addr); err == nil {
			logged = ""
		} else if cause := fault.From(err).Cause; cause != logged && ctx.Err() == nil && ss.mesh.Ousted() == nil {
			logged = cause
			ss.log.Warn("cannot reach a configured peer, and will keep trying", "error", cause)
		}
		s.tried.Store(true)
		if !sleep(ctx, backoff, nil) {
			return
		}
	}
}

// allTried reports whether every address has been dialled, and their number.
func (ss *seeds) allTried() (bool, int) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	all := true
	for _, s := range ss.byAddr {
		all = all && s.tried.Load()
	}
	return all, len(ss.byAddr)
}
