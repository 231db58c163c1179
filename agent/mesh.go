package agent

import (
	"log/slog"
	"net/netip"

	"github.com/edged/edged/agent/internal/quiet"
	"github.com/edged/edged/internal/base/seam"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/privacy"
)

// startMesh tries last time's port first where the config leaves that open,
// since it is the one in tokens and in the others' saved addresses.
func startMesh(folder state.Folder, cfg *config.Config, identity pki.Identity, packets seam.ListenPacket, log *slog.Logger) (*mesh.Mesh, error) {
	on := func(port uint16) (*mesh.Mesh, error) {
		address := netip.AddrPortFrom(cfg.Listen.Addr(), port)
		return mesh.New(mesh.Config{
			Identity: identity, Folder: folder, Listen: address.String(), Advertise: cfg.Advertise, Log: quiet.Log(log),
			ListenPacket: packets, NoTCP: packets != nil,
		})
	}
	if cfg.Listen.Port() != 0 {
		return on(cfg.Listen.Port())
	}
	if last := folder.PortFile().Load(); last != 0 {
		m, err := on(last)
		if err == nil {
			return m, nil
		}
		log.Warn("cannot have last time's port, and will take another", "port", last)
	}
	m, err := on(0)
	if err != nil {
		return nil, err
	}
	if port := portOf(m); port != 0 {
		if err := folder.PortFile().Save(port); err != nil {
			log.Warn("cannot remember the port", "error", err)
		}
	}
	return m, nil
}

// portOf returns 0 while the machine has no address at all.
func portOf(m *mesh.Mesh) uint16 {
	for _, text := range m.ListenAddrs() {
		if address, err := netip.ParseAddrPort(text); err == nil {
			return address.Port()
		}
	}
	return 0
}

// meshAddress returns the configured address, with the port in use.
func meshAddress(m *mesh.Mesh, cfg *config.Config) string {
	return netip.AddrPortFrom(cfg.Listen.Addr(), max(cfg.Listen.Port(), portOf(m))).String()
}

// peakLevel returns the highest that the node has had. The config's levels go by
// it, so that a lowered node still starts, and its tables keep their labels.
func peakLevel(m *mesh.Mesh) privacy.Level { return privacy.Level(m.Certificate().Peak()) }
