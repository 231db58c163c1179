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
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/seam"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/cellstore"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/tasks"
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

	control   *api.Server
	mesh      *mesh.Mesh
	authority *admission.Authority
	discovery *discovery.Discovery
	audit     *exchange.Audit
	door      *exchange.Door
	inventory *inventory.Inventory
	// streams, engine, cells, queries and watches are nil in a build with no SQL.
	streams *ingest.Streams
	engine  *engine.Engine
	tables  *tables.Set
	shards  *shards.Local
	cells   *cellstore.Store
	queries *query.Service
	watches *stream.Service
	tasks   *tasks.Service
	meter   *api.Meter
	keyPair api.KeyPair
	// http and pg are nil where they are off, and servers answer on them.
	http, pg *api.Listener
	servers  []io.Closer
	// configured says that the tables in force are from a file.
	configured atomic.Bool

	closed        atomic.Bool
	closeControl  sync.Once
	stopFollowing func()
	// life is held for the whole of a reload, a new certificate's relabelling, an invitation or the close.
	life sync.Mutex
	// closers undo the steps of the start, in reverse. There are none once closed.
	closers []func() error

	mu       sync.Mutex
	settings settings
}

// Start runs the node in dir, and returns once it is ready: it is listening, has
// loaded its tables, and has met the members that it can reach. The context bounds only the start.
// While the node runs, no other can use its folder.
func Start(ctx context.Context, dir string, opts Options) (*Node, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	n := &Node{dir: dir, meter: api.NewMeter(), log: cmp.Or(opts.Log, slog.New(slog.NewTextHandler(os.Stderr, nil)))}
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
	n.settings.config = cfg
	folder := state.Folder(n.dir)
	if joinToken != "" && !folder.IdentityFile().Exists() {
		if err := n.joinWhenReachable(ctx, joinToken); err != nil {
			return err
		}
	}
	// Before the lock, which would create a folder whose name was mistyped.
	identity, err := folder.IdentityFile().Load()
	if err != nil {
		return err
	}
	if identity.Certificate.User() {
		return fault.New(fault.Invalid, "%s is a user, and a user runs no daemon", identity.Certificate.Name()).
			Fix("Run `edged query` or `edged task run` with no daemon, or invite a node without --user and join from another folder.")
	}
	unlock, err := folder.Lock()
	if err != nil {
		return err
	}
	n.onClose(func() error { unlock(); return nil })

	if n.control, err = api.Listen(n.dir, n.log); err != nil {
		return err
	}
	if err := n.openListeners(cfg); err != nil {
		return err
	}
	if n.mesh, err = n.listen(cfg, identity, seam.Packets(ctx)); err != nil {
		return err
	}
	n.onClose(n.mesh.Close)
	if err := cfg.CheckLevel(n.peak()); err != nil {
		return err
	}
	if n.authority, err = admission.NewAuthority(folder, n.mesh, n.log); err != nil {
		return err
	}
	labelled := n.mesh.Certificate()
	if err := n.startData(ctx, cfg); err != nil {
		return err
	}
	n.stopFollowing = n.followCertificate(labelled)

	// Only now, so that the peers hold the advert of the loaded tables.
	if err := n.discovery.Settle(ctx); err != nil {
		return err
	}
	data := api.Data{Queries: n.querier(), AuditLog: n.audit, Continuous: n.watches, Door: n.door, Meter: n.meter}
	keyring := api.OpenKeyring(folder, n.mesh.Self, host.Clock)
	n.onClose(keyring.Close)
	n.serve(service{data, keyring, n})
	if n.mesh.Ousted() == nil {
		n.log.Info("ready", "name", n.mesh.Self().Name, "level", n.mesh.Self().Level, "listen", n.address())
	}
	return nil
}

func (n *Node) onClose(f func() error) { n.closers = append(n.closers, f) }

// Close stops the node and frees its folder. It stays a member, and can be
// started again. Closing it twice does no harm.
func (n *Node) Close() (err error) {
	// Requests end first, and outside the lock, since one may be waiting for it.
	n.closeControl.Do(func() {
		n.closed.Store(true)
		if n.control != nil {
			err = n.control.Close()
		}
		for _, server := range n.servers {
			err = errors.Join(err, server.Close())
		}
		if n.stopFollowing != nil {
			n.stopFollowing()
		}
	})
	n.life.Lock()
	defer n.life.Unlock()
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	n.closers = nil
	return err
}
