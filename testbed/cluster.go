// Package testbed runs a whole cluster on one machine, with shaped links and
// faults. Describe it in a [Topology], bring it [Up] on a [Backend], and work it
// through the [Cluster].
package testbed

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/rig"
)

// Backend is a way to make hosts.
type Backend string

// The back ends.
const (
	// InProcess runs every daemon in this process, and needs no privilege. Only the
	// daemons meet the links, and caps are not enforced: one on memory sets the
	// default memory_limit.
	InProcess Backend = "process"
	// Namespaces gives each node a network namespace and a real daemon. Any program
	// can run on its hosts. It needs root, a TUN device and nsenter.
	Namespaces Backend = "namespaces"
	// Compose gives each node a container, from an image that is built from
	// scratch. It needs Docker with Compose, and a TUN device.
	Compose Backend = "compose"
)

const orInProcess = "or use the process back end, which needs nothing."

// Options says how to run a topology.
type Options struct {
	// Backend is InProcess by default.
	Backend Backend
	// Binary is the path of edged. InProcess needs it only to run edged as a command.
	Binary string
	// Programs names other programs of this machine that Compose's image is to have.
	Programs []string
	// Dir is a folder for the testbed to make, and to remove at the end. The
	// default is a temporary one.
	Dir string
	// NoDaemons brings up only the hosts and their links, which Compose cannot.
	// See [Cluster.Start].
	NoDaemons bool
}

// hosts is what a back end does. Nodes are counted from 0.
type hosts interface {
	// start launches a daemon that is not running.
	start(ctx context.Context, node int) error
	// stop returns once the daemon has ended. One that is not running is no error.
	stop(node int, kill bool) error
	reload(node int) error
	// running returns the PID of a daemon, or why there is none.
	running(node int) (int, error)
	// meets reports whether a node is ready, and has met the named peers.
	meets(ctx context.Context, node int, peers []string) error
	// command returns the command line that runs argv on a host, and what it adds to the environment.
	command(node int, argv []string) (line, env []string)
	close() error
}

// Cluster is a running topology. It is safe for concurrent use. Methods that take
// a node's name and return no error return zero for a name that is no node's.
type Cluster struct {
	topology Topology
	options  Options
	network  network
	hosts    hosts
	frozen   []atomic.Bool

	// life is held to start or stop daemons.
	life   sync.Mutex
	closed bool
}

var errClosed = fault.New(fault.Unreachable, "the testbed is down")

// Up makes the topology's hosts and starts their daemons. It returns once each
// node is ready and knows the others and their tables. The context bounds only
// the start, and a start that fails leaves nothing behind.
func Up(ctx context.Context, t Topology, o Options) (_ *Cluster, err error) {
	if m := t.check(); m != nil {
		return nil, m.err
	}
	t.Nodes = slices.Clone(t.Nodes)
	if o.Binary != "" {
		if o.Binary, err = exec.LookPath(o.Binary); err == nil {
			o.Binary, err = filepath.Abs(o.Binary)
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "cannot run edged: %v", err).Fix("Give the path of a built edged.")
		}
	}
	if o.Dir, err = makeDir(o.Dir); err != nil {
		return nil, err
	}
	c := &Cluster{topology: t, options: o, frozen: make([]atomic.Bool, len(t.Nodes))}
	switch o.Backend {
	case InProcess, "":
		err = c.useProcess()
	case Namespaces:
		err = c.useNamespaces()
	case Compose:
		err = c.useCompose(ctx)
	case rig.Sockets:
		err = c.useSockets()
	default:
		err = fault.New(fault.Invalid, "there is no back end %.80q", o.Backend).Fix("Use process, namespaces or compose.")
	}
	if err == nil && !o.NoDaemons {
		err = c.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func makeDir(dir string) (_ string, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "edged-testbed-")
	} else {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return "", fault.New(fault.Failed, "cannot make the testbed's folder: %v", err).Fix("Choose a new folder, in one that this user can write to.")
	}
	return filepath.Abs(dir)
}

// Close removes the hosts and the testbed's folder. It kills the daemons, and all
// else that runs in a namespace or a container. Closing twice does no harm.
func (c *Cluster) Close() (err error) {
	c.life.Lock()
	defer c.life.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	if c.hosts != nil {
		err = c.hosts.close()
	}
	return errors.Join(err, rig.Sweep(c.options.Dir))
}

// find returns the numbers of the named nodes, or of all if none is named.
func (c *Cluster) find(names ...string) ([]int, error) {
	var nodes []int
	for i, n := range c.topology.Nodes {
		if len(names) == 0 || slices.Contains(names, n.Name) {
			nodes = append(nodes, i)
		}
	}
	for _, name := range names {
		if c.topology.index(name) < 0 {
			return nil, fault.New(fault.Invalid, "the testbed has no node named %.80q", name).Fix("The nodes are: %s.", c.topology.names())
		}
	}
	return nodes, nil
}

func (c *Cluster) name(node int) string { return c.topology.Nodes[node].Name }
func (c *Cluster) dir(node int) string  { return filepath.Join(c.options.Dir, "nodes", c.name(node)) }

// Addr returns the IP address at which the other hosts reach a node's host.
func (c *Cluster) Addr(node string) netip.Addr {
	i := c.topology.index(node)
	if i < 0 {
		return netip.Addr{}
	}
	if hosts, ok := c.hosts.(*namespaces); ok {
		return hosts.links.AddrOf(i)
	}
	return shaper.Addr(i)
}

// Dir returns a node's folder, for --dir. It holds the control socket, edged.toml
// and the daemon's log, edged.log. Under Compose it is in a volume, and Dir is empty.
func (c *Cluster) Dir(node string) string {
	if i := c.topology.index(node); i >= 0 && c.options.Backend != Compose {
		return c.dir(i)
	}
	return ""
}

// PID returns the process ID of a node's daemon, or 0 if it is not running.
func (c *Cluster) PID(node string) int {
	i := c.topology.index(node)
	if i < 0 {
		return 0
	}
	pid, _ := c.hosts.running(i)
	return pid
}

// Command returns a command that runs a program on a node's host, under its
// caps. EDGED_DIR is the node's folder, and edged is in the PATH. To add to the
// environment, append to Env. Entering a namespace takes root, so change the user
// with a program such as setpriv, and not with SysProcAttr.
func (c *Cluster) Command(ctx context.Context, node, program string, args ...string) *exec.Cmd {
	nodes, err := c.find(node)
	if err != nil {
		return &exec.Cmd{Path: program, Err: err}
	}
	line, env := c.hosts.command(nodes[0], append([]string{program}, args...))
	if line == nil {
		return &exec.Cmd{Path: program, Err: errOnlyLinks}
	}
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}
