package agent

import (
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/mesh"
	"github.com/edged/edged/internal/pki"
	"github.com/edged/edged/internal/seam"
	"github.com/edged/edged/internal/state"
)

// listen starts the mesh. Where the port is left open it tries last time's
// first, since that is the one in tokens and in the others' saved addresses.
func (n *Node) listen(cfg *config.Config, identity pki.Identity, packets seam.ListenPacket) (*mesh.Mesh, error) {
	on := func(port uint16) (*mesh.Mesh, error) {
		address := netip.AddrPortFrom(cfg.Listen.Addr(), port)
		return mesh.New(mesh.Config{
			Identity: identity, Folder: state.Folder(n.dir), Listen: address.String(), Advertise: cfg.Advertise, Log: n.log,
			ListenPacket: packets, NoTCP: packets != nil,
		})
	}
	if cfg.Listen.Port() != 0 {
		return on(cfg.Listen.Port())
	}
	file := state.Folder(n.dir).Path("port")
	if last, ok := readPort(file); ok {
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
		if err := os.WriteFile(file, []byte(strconv.Itoa(int(port))+"\n"), 0o600); err != nil {
			n.log.Warn("cannot remember the port", "error", err)
		}
	}
	return m, nil
}

// readPort takes a file without its newline for one that a power cut has torn.
func readPort(file string) (uint16, bool) {
	text, readErr := os.ReadFile(file)
	digits, whole := strings.CutSuffix(string(text), "\n")
	port, err := strconv.ParseUint(digits, 10, 16)
	return uint16(port), readErr == nil && whole && err == nil && port != 0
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
