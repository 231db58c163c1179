package testbed

import (
	"net/netip"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/tmpfs"
	"github.com/edged/edged/testbed/internal/backend"
)

func unsupported(what string) error {
	return fault.New(fault.Invalid, "this back end cannot %s", what).Fix("Use the namespaces back end.")
}

// Freeze suspends the named nodes' daemons; with no names, all. Their sockets stay
// open and their clocks run on, as on a board that is swapping. [InProcess] cannot.
func (c *Cluster) Freeze(nodes ...string) error {
	return c.daemons.each(nodes, func(node int) error { return c.daemons.setFrozen(node, true) })
}

// Thaw undoes [Cluster.Freeze]. To wait until the nodes have met again, call [Cluster.Start].
func (c *Cluster) Thaw(nodes ...string) error {
	return c.daemons.each(nodes, func(node int) error { return c.daemons.setFrozen(node, false) })
}

// Frozen reports whether a node's daemon is suspended.
func (c *Cluster) Frozen(node string) bool {
	i := c.topology.index(node)
	return i >= 0 && c.daemons.frozen[i].Load()
}

// Move gives a node's host another address in 10.77.0.0/24, as a new DHCP lease
// would. Its daemon is not told, and packets for the old address are lost. Only
// [Namespaces] can.
func (c *Cluster) Move(node string, to netip.Addr) error {
	return c.daemons.each([]string{node}, func(node int) error {
		hosts, ok := c.hosts.(*backend.Namespaces)
		if !ok {
			return unsupported("change an address")
		}
		return hosts.Move(node, to)
	})
}

// Fill leaves no room on the disks of the named nodes; with no names, of all. Each
// must have a [Node.Disk]. Room that a node then frees stays free.
func (c *Cluster) Fill(nodes ...string) error { return c.daemons.each(nodes, c.onDisk(tmpfs.Fill)) }

// Free undoes [Cluster.Fill].
func (c *Cluster) Free(nodes ...string) error { return c.daemons.each(nodes, c.onDisk(tmpfs.Free)) }

func (c *Cluster) onDisk(act func(dir string) error) func(node int) error {
	return func(node int) error {
		if c.backend != Namespaces {
			return unsupported("fill a disk")
		}
		if c.topology.Nodes[node].Disk == 0 {
			return fault.New(fault.Invalid, "it has no disk of its own").Fix(`Give it one in the topology, like this: disk = "64MiB"`)
		}
		return act(c.folders.Dir(node))
	}
}
