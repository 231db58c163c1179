package agent

import (
	"net/netip"

	"github.com/edged/edged/agent/internal/quiet"
	"github.com/edged/edged/internal/base/seam"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
)

// listen starts the mesh. Where the port is left open it tries last time's
// first, since that is the one in tokens and in the others' saved addresses.
func (n *Node) listen(cfg *config.Config, identity pki.Identity, packets seam.ListenPacket) (*mesh.Mesh, error) {
	on := func(port uint16) (*mesh.Mesh, error) {
		address := netip.AddrPortFrom(cfg.Listen.Addr(), port)
		return mesh.New(mesh.Config{
			Identity: identity, Folder: state.Folder(n.dir), Listen: address.String(), Advertise: cfg.Advertise, Log: quiet.Log(n.log),
			ListenPacket: packets, NoTCP: packets != nil,
		})
	}
	if cfg.Listen.Port() != 0 {
		return on(cfg.Listen.Port())
	}
	folder := state.Folder(n.dir)
	if last := folder.PortFile().Load(); last != 0 {
		m, err := on(last)
		if err == nil {
			return m, nil
		}
		n.log.Warn("cannot have last time's port, and will take another", "port", last)
	}
	m, err := on(0)
	if err != nil {
		return nil, err
	}
	if port := portOf(m); port != 0 {
		if err := folder.PortFile().Save(port); err != nil {
			n.log.Warn("cannot remember the port", "error", err)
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

// address returns the configured address, with the port in use.
func (n *Node) address() string {
	listen := n.current().config.Listen
	return netip.AddrPortFrom(listen.Addr(), max(listen.Port(), portOf(n.mesh))).String()
}
