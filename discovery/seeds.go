package discovery

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// saveInterval gathers a burst of changes to the saved peer list into one write.
const saveInterval = time.Second

// seed is a configured address.
type seed struct {
	stop  context.CancelFunc
	tried atomic.Bool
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

func (d *Discovery) configure(addrs []string, rates map[string]float64) {
	d.links.declare(rates)
	d.mu.Lock()
	defer d.mu.Unlock()
	for addr, s := range d.seeds {
		if !slices.Contains(addrs, addr) {
			s.stop()
			delete(d.seeds, addr)
		}
	}
	for _, addr := range addrs {
		if d.seeds[addr] == nil && d.ctx.Err() == nil {
			ctx, stop := context.WithCancel(d.ctx)
			s := &seed{stop: stop}
			d.seeds[addr] = s
			d.workers.Go(func() { d.tendSeed(ctx, addr, s) })
		}
	}
}

// tendSeed costs nothing while the member at the address is connected.
func (d *Discovery) tendSeed(ctx context.Context, addr string, s *seed) {
	reported := ""
	for retry := minRetry; ; retry = d.backOff(retry) {
		if err := d.mesh.Dialer.DialAddr(ctx, addr); err == nil {
			reported = ""
		} else if cause := fault.From(err).Cause; cause != reported && ctx.Err() == nil && d.mesh.Ousted() == nil {
			reported = cause
			d.log.Warn("cannot reach a configured peer, and will keep trying", "error", cause)
		}
		s.tried.Store(true)
		if !pause(ctx, retry, nil) {
			return
		}
	}
}

// seedsTried reports whether every configured address has been dialled, and their number.
func (d *Discovery) seedsTried() (bool, int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := true
	for _, s := range d.seeds {
		all = all && s.tried.Load()
	}
	return all, len(d.seeds)
}

// loadPeers passes over a damaged list, since adverts carry addresses too.
func loadPeers(m *mesh.Mesh, folder state.Folder, log *slog.Logger) error {
	peers, err := folder.PeersFile().Load()
	if errors.Is(err, state.ErrDamaged) {
		log.Warn("ignoring the saved peers", "error", fault.From(err).Cause)
		return nil
	}
	for _, p := range peers {
		if _, err := m.Trust.Learn(p.Certificate, p.Addrs...); err != nil && !errors.Is(err, mesh.ErrOusted) {
			log.Warn("ignoring a saved peer", "error", fault.From(err).Cause)
		}
	}
	return err
}

func peersToSave(m *mesh.Mesh) (peers []state.Peer) {
	for _, p := range m.Peers() {
		peers = append(peers, state.Peer{Certificate: p.Certificate.Bytes(), Addrs: p.Addrs})
	}
	return peers
}

func (d *Discovery) keepPeersSaved() {
	for failing := false; ; {
		changed := d.mesh.Changed()
		err := d.folder.PeersFile().Save(peersToSave(d.mesh))
		if err != nil && !failing {
			d.log.Warn("cannot save the peers", "error", fault.From(err).Cause)
		}
		if failing = err != nil; failing {
			pause(d.ctx, maintainInterval, changed)
		} else {
			select {
			case <-changed:
			case <-d.ctx.Done():
			}
		}
		if !pause(d.ctx, saveInterval, nil) {
			return
		}
	}
}
