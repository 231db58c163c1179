package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/edged/edged/internal/base/cgroup"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/rig"
	"github.com/edged/edged/internal/rig/disk"
)

// namespaces is the back end whose hosts are network namespaces.
type namespaces struct {
	cluster *Cluster
	nsenter string
	links   *shaper.Links
	router  *shaper.Router
	hosts   []*namespaceHost
}

type namespaceHost struct {
	namespace *netns.Namespace
	caps      cgroup.Group

	mu     sync.Mutex
	daemon *process // nil until it is started, and once it is stopped
}

func (c *Cluster) useNamespaces() (err error) {
	n := &namespaces{cluster: c}
	if n.nsenter, err = exec.LookPath("nsenter"); err != nil {
		return fault.New(fault.Failed, "the namespaces back end needs nsenter, which is not in the PATH").Fix("Install util-linux, " + orInProcess)
	}
	n.links = c.shapeHere()
	if n.router, err = shaper.NewRouter(n.links); err != nil {
		return err
	}
	c.hosts = n
	id := rand.Text()[:8]
	var made rig.Made
	for i, node := range c.topology.Nodes {
		switch err := n.addHost(i); {
		case errors.Is(err, netns.ErrNoPrivilege):
			return fault.New(fault.Failed, "the namespaces back end needs root: %v", err).Fix("Run it with sudo, " + orInProcess)
		case errors.Is(err, netns.ErrNoTUN):
			return fault.New(fault.Failed, "the namespaces back end %v", err).Fix("Run `modprobe tun` or give this container the device, " + orInProcess)
		case err != nil:
			return err
		}
		if n.hosts[i].caps, err = cgroup.New("edged-"+id+"-"+node.Name, node.CPUs, node.Memory); err != nil {
			return fault.New(fault.Failed, "cannot cap the CPU and memory of %s: %v", node.Name, err).
				Fix("Remove its caps, or use the compose back end.")
		}
		made.Groups = append(made.Groups, n.hosts[i].caps)
		if node.Disk > 0 {
			made.Disks = append(made.Disks, c.dir(i))
		}
		if err := made.Record(c.options.Dir); err != nil {
			return errors.Join(err, n.hosts[i].caps.Remove())
		}
		if err := n.addDisk(i); err != nil {
			return err
		}
	}
	// On every address, as by default, since a host's may change.
	return c.makeFolders(func(Node) map[string]any { return map[string]any{"listen": fmt.Sprint("0.0.0.0:", port)} })
}

// addDisk keeps the log off the disk, so that it tells what the daemon did while that was full.
func (n *namespaces) addDisk(node int) error {
	c := n.cluster
	size := c.topology.Nodes[node].Disk
	if size == 0 {
		return nil
	}
	if err := disk.Mount(c.dir(node), size); err != nil {
		return fault.New(fault.Failed, "cannot mount a disk for %s: %v", c.name(node), err).Fix("Remove its disk, or run where root may mount a tmpfs.")
	}
	return os.Symlink(filepath.Join(c.options.Dir, c.name(node)+".log"), filepath.Join(c.dir(node), logName))
}

func (n *namespaces) readdress(node int, to netip.Addr) error {
	return n.hosts[node].namespace.Do(func() error { return netns.Readdress(to) })
}

func (n *namespaces) addHost(node int) error {
	namespace, err := netns.New()
	if err != nil {
		return err
	}
	n.hosts = append(n.hosts, &namespaceHost{namespace: namespace})
	return namespace.Do(func() error {
		device, err := netns.OpenDevice(shaper.Addr(node))
		if err == nil {
			n.router.Plug(node, device)
		}
		return err
	})
}

func (n *namespaces) command(node int, argv []string) (line, env []string) {
	h := n.hosts[node]
	// Each step replaces itself with the next, so the PID is the program's.
	return h.caps.Wrap(append([]string{n.nsenter, "--net=" + h.namespace.Path(), "--"}, argv...)), n.cluster.environment(node)
}

func (n *namespaces) start(_ context.Context, node int) error {
	c := n.cluster
	if c.options.Binary == "" {
		return errNoBinary
	}
	log, err := c.openLog(node)
	if err != nil {
		return err
	}
	defer log.Close()
	daemon, err := startProcess(c.Command(context.Background(), c.name(node), "edged", "run"), log)
	if err == nil {
		n.hosts[node].swap(daemon)
	}
	return err
}

func (h *namespaceHost) swap(daemon *process) (old *process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old, h.daemon = h.daemon, daemon
	return old
}

func (h *namespaceHost) running() (*process, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.daemon == nil {
		return nil, errNotRunning
	}
	return h.daemon, h.daemon.ended()
}

func (n *namespaces) stop(node int, kill bool) error {
	if daemon := n.hosts[node].swap(nil); daemon != nil {
		return daemon.stop(kill)
	}
	return nil
}

func (n *namespaces) reload(node int) error { return n.signal(node, syscall.SIGHUP) }

func (n *namespaces) freeze(node int, frozen bool) error {
	if frozen {
		return n.signal(node, syscall.SIGSTOP)
	}
	return n.signal(node, syscall.SIGCONT)
}

func (n *namespaces) signal(node int, signal syscall.Signal) error {
	daemon, err := n.hosts[node].running()
	if err != nil {
		return err
	}
	return daemon.cmd.Process.Signal(signal)
}

func (n *namespaces) running(node int) (int, error) {
	daemon, err := n.hosts[node].running()
	if err != nil {
		return 0, err
	}
	return daemon.cmd.Process.Pid, nil
}

func (n *namespaces) meets(ctx context.Context, node int, peers []string) error {
	return rig.Met(ctx, n.cluster.dir(node), peers)
}

func (n *namespaces) close() (err error) {
	for node, h := range n.hosts {
		err = errors.Join(err, n.stop(node, true), h.namespace.Close())
	}
	n.router.Close()
	return err
}
