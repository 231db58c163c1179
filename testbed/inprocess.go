package testbed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync/atomic"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/base/seam"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/rig"
)

// inProcess is the back end whose daemons are agents in this process.
type inProcess struct {
	cluster *Cluster
	network *shaper.Switch
	daemons []atomic.Pointer[localDaemon]
}

type localDaemon struct {
	*agent.Node
	log *os.File
}

func (c *Cluster) useProcess() error {
	c.hosts = &inProcess{c, shaper.NewSwitch(c.shapeHere()), make([]atomic.Pointer[localDaemon], len(c.topology.Nodes))}
	return c.makeFolders(func(n Node) map[string]any {
		if n.Memory == 0 {
			return nil
		}
		// The share that a daemon would take of a container of that size.
		return map[string]any{"memory_limit": fmt.Sprintf("%dKiB", n.Memory/3>>10)}
	})
}

func (p *inProcess) start(ctx context.Context, node int) error {
	log, err := p.cluster.openLog(node)
	if err != nil {
		return err
	}
	ctx = seam.WithPackets(ctx, func(_ string, addr *net.UDPAddr) (net.PacketConn, error) {
		return p.network.Listen(node, uint16(addr.Port))
	})
	daemon, err := agent.Start(ctx, p.cluster.dir(node), agent.Options{Log: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		return errors.Join(err, log.Close())
	}
	p.daemons[node].Store(&localDaemon{daemon, log})
	return nil
}

func (p *inProcess) stop(node int, kill bool) error {
	daemon := p.daemons[node].Swap(nil)
	if daemon == nil {
		return nil
	}
	if kill {
		p.network.Unplug(node)
	}
	return errors.Join(daemon.Close(), daemon.log.Close())
}

func (p *inProcess) reload(node int) error {
	if daemon := p.daemons[node].Load(); daemon != nil {
		return daemon.Reload()
	}
	return errNotRunning
}

func (p *inProcess) running(node int) (int, error) {
	if p.daemons[node].Load() == nil {
		return 0, errNotRunning
	}
	return os.Getpid(), nil
}

func (p *inProcess) meets(ctx context.Context, node int, peers []string) error {
	return rig.Met(ctx, p.cluster.dir(node), peers)
}

func (p *inProcess) command(node int, argv []string) (line, env []string) {
	// By way of a shell, which looks the program up in the host's PATH and not in ours.
	return append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, argv...), p.cluster.environment(node)
}

func (p *inProcess) close() (err error) {
	for node := range p.daemons {
		err = errors.Join(err, p.stop(node, false))
	}
	p.network.Close()
	return err
}
