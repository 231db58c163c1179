package backend

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/api/probe"
	"github.com/edged/edged/internal/base/seam"
	"github.com/edged/edged/internal/base/shaper"
)

type inProcess struct {
	localNetwork
	folders Folders
	sockets *shaper.Switch
	daemons []atomic.Pointer[localDaemon]
}

type localDaemon struct {
	*agent.Node
	log *os.File
}

// InProcess returns hosts whose daemons are agents in this process. Its links carry only their QUIC,
// and run on Go's timers, which can add a millisecond each way, so take timings from another back end.
func InProcess(folders Folders, links *shaper.Links) (Hosts, error) {
	if err := folders.linkBinary(); err != nil {
		return nil, err
	}
	return &inProcess{
		localNetwork: localNetwork{folders.Nodes, links}, folders: folders,
		sockets: shaper.NewSwitch(links), daemons: make([]atomic.Pointer[localDaemon], len(folders.Nodes)),
	}, nil
}

func (p *inProcess) Start(ctx context.Context, node int) error {
	log, err := p.folders.openLog(node)
	if err != nil {
		return err
	}
	ctx = seam.WithPackets(ctx, func(_ string, addr *net.UDPAddr) (net.PacketConn, error) {
		return p.sockets.Listen(node, uint16(addr.Port))
	})
	daemon, err := agent.Start(ctx, p.folders.Dir(node), agent.Options{Log: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		return errors.Join(err, log.Close())
	}
	p.daemons[node].Store(&localDaemon{daemon, log})
	return nil
}

func (p *inProcess) Stop(node int, kill bool) error {
	daemon := p.daemons[node].Swap(nil)
	if daemon == nil {
		return nil
	}
	if kill {
		p.sockets.Unplug(node)
	}
	return errors.Join(daemon.Close(), daemon.log.Close())
}

func (p *inProcess) Reload(node int) error {
	if daemon := p.daemons[node].Load(); daemon != nil {
		return daemon.Reload()
	}
	return errNotRunning
}

func (p *inProcess) PID(node int) (int, error) {
	if p.daemons[node].Load() == nil {
		return 0, errNotRunning
	}
	return os.Getpid(), nil
}

func (p *inProcess) Met(ctx context.Context, node int, peers []string) error {
	return probe.Met(ctx, p.folders.Dir(node), peers)
}

func (p *inProcess) Command(ctx context.Context, node int, argv []string) *exec.Cmd {
	// By way of a shell, which looks the program up in the host's PATH and not in ours.
	return command(ctx, append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, argv...), p.folders.environment(node))
}

func (p *inProcess) Close() (err error) {
	for node := range p.daemons {
		err = errors.Join(err, p.Stop(node, false))
	}
	p.sockets.Close()
	return err
}
