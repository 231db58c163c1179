package discovery

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
)

// saveInterval gathers a burst of changes to the saved peer list into one write.
const saveInterval = time.Second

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

func keepPeersSaved(ctx context.Context, m *mesh.Mesh, folder state.Folder, log *slog.Logger) {
	failing := false
	for {
		changed := m.Changed()
		err := folder.PeersFile().Save(peersToSave(m))
		if err != nil && !failing {
			log.Warn("cannot save the peers", "error", fault.From(err).Cause)
		}
		failing = err != nil
		if failing {
			sleep(ctx, maintainInterval, changed)
		} else {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		if !sleep(ctx, saveInterval, nil) {
			return
		}
	}
}
