// Package agent runs a node of edged as a library. A node is a folder: [Init] or
// [Join] gives it an identity, an optional edged.toml in it configures it, and
// [Start] runs it. The program can then query the cluster and publish events,
// and the edged command can reach the node with --dir.
//
// Nodes share nothing, so one process can run many.
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/seam"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
)

// Options adjusts a node. The zero value is ready to use.
type Options struct {
	// Log hears of what changes or fails, and nothing from an idle node. The
	// default writes text to standard error.
	Log *slog.Logger
	// JoinToken is redeemed if the folder has no identity yet, and ignored if it
	// has. Start keeps trying for as long as the inviting node is out of reach.
	JoinToken string
}

// Node is a running node. It is safe for concurrent use.
type Node struct {
	dir string
	log *slog.Logger

	settings  settings
	mesh      *mesh.Mesh
	data      *dataPlane
	listeners *listeners
	service   *service

	// span holds the program's own calls, and the watch on the node's certificate.
	span        *life.Span
	stopServing sync.Once
	parts       lifecycle
}

// Start runs the node in dir, and returns once it is ready: it is listening, has
// loaded its tables, and has met the members that it can reach. The context bounds only the start.
// While the node runs, no other can use its folder.
func Start(ctx context.Context, dir string, opts Options) (*Node, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(opts.Log, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	n := &Node{dir: dir, log: log, listeners: newListeners(log), span: life.New()}
	if err := n.start(ctx, opts.JoinToken); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, joinToken string) error {
	cfg, err := config.Load(filepath.Join(n.dir, config.FileName))
	if err != nil {
		return err
	}
	n.settings.store(loadedConfig{config: cfg})
	folder := state.Folder(n.dir)
	// Before the lock, which would create a folder whose name was mistyped.
	identity, err := loadIdentity(ctx, folder, joinToken, n.log)
	if err != nil {
		return err
	}
	unlock, err := folder.Lock()
	if err != nil {
		return err
	}
	n.parts.onStop(unlock)

	// The ports are taken first, so that a wrong one fails the start before the tables load.
	n.parts.onStop(n.listeners.release)
	if err := n.listeners.open(n.dir, cfg); err != nil {
		return err
	}
	n.mesh, err = startMesh(folder, cfg, identity, seam.Packets(ctx), n.log)
	if err != nil {
		return err
	}
	n.parts.onClose(n.mesh.Close)
	if err := cfg.CheckLevel(peakLevel(n.mesh)); err != nil {
		return err
	}
	authority, err := admission.NewAuthority(folder, n.mesh, n.log)
	if err != nil {
		return err
	}

	certificate := n.mesh.Certificate()
	n.data = &dataPlane{folder: folder, mesh: n.mesh, memoryLimit: cfg.MemoryLimit, log: n.log}
	if err := n.data.start(ctx, cfg, &n.parts); err != nil {
		return err
	}
	n.span.Go(func() { n.watchCertificate(certificate) })
	// Only now, so that the peers hold the advert of the loaded tables.
	if err := n.data.discovery.Settle(ctx); err != nil {
		return err
	}

	tokens := api.OpenTokenStore(folder, n.mesh.Self, host.Clock)
	n.parts.onClose(tokens.Close)
	n.service = &service{
		Data:       n.data.service(n.listeners.metrics),
		TokenStore: tokens,
		membership: &membership{mesh: n.mesh, authority: authority, discovery: n.data.discovery, parts: &n.parts, log: n.log},
		jobs:       jobs{n.data.tasks},
		mesh:       n.mesh, data: n.data, listeners: n.listeners, settings: &n.settings, reload: n.Reload,
	}
	n.listeners.serve(n.service, tokens, n.data.timeZone())
	if n.mesh.Ousted() == nil {
		n.log.Info("ready", "name", n.mesh.Self().Name, "level", n.mesh.Self().Level, "listen", meshAddress(n.mesh, cfg))
	}
	return nil
}

// loadIdentity returns that of a node, which first joins if it has none and there is a token.
func loadIdentity(ctx context.Context, folder state.Folder, joinToken string, log *slog.Logger) (pki.Identity, error) {
	if joinToken != "" && !folder.IdentityFile().Exists() {
		if err := joinWhenReachable(ctx, string(folder), joinToken, log); err != nil {
			return pki.Identity{}, err
		}
	}
	identity, err := folder.IdentityFile().Load()
	if err == nil && identity.Certificate.User() {
		err = fault.New(fault.Invalid, "%s is a user, and a user runs no daemon", identity.Certificate.Name()).
			Fix("Run `edged query` or `edged task run` with no daemon, or invite a node without --user and join from another folder.")
	}
	return identity, err
}

// Close stops the node and frees its folder. It stays a member, and can be
// started again. Closing it twice does no harm.
func (n *Node) Close() (err error) {
	// Requests end first, since one may be waiting for the lock that closing the parts takes.
	n.stopServing.Do(func() {
		err = n.listeners.stop()
		n.span.End(nil)
	})
	return errors.Join(err, n.parts.close())
}
