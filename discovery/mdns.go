package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	networkCheck = 2 * time.Second
	// The service does not report a peer twice in 53 minutes, so it is made anew
	// this often while a member is missing.
	mdnsRenewal = 15 * time.Second
	// maxMDNSDials bounds what anyone on the LAN can make this node do.
	maxMDNSDials = 8
)

// serviceName has a hash, because the cluster's key is nobody else's business.
func serviceName(cluster pki.PublicKey) string {
	hash := digestOf(cluster[:])
	return fmt.Sprintf("_edged-%x._udp", hash[:4])
}

// runMDNS announces this node and dials those that it finds, until ctx ends.
func runMDNS(ctx context.Context, m *mesh.Mesh, log *slog.Logger) {
	r := &mdnsRunner{mesh: m, log: log, dialer: newMDNSDialer(ctx, m, log)}
	defer r.stop()
	for {
		r.restartIfDue()
		if !sleep(ctx, networkCheck, nil) {
			return
		}
	}
}

// mdnsRunner owns libp2p's mDNS service. One goroutine uses it.
type mdnsRunner struct {
	mesh   *mesh.Mesh
	log    *slog.Logger
	dialer mdnsDialer

	service   mdns.Service // nil while none runs
	started   time.Time
	startedOn []string
}

// restartIfDue restarts the service when the machine's addresses change, since one that
// starts before its interface never recovers, and at each mdnsRenewal while a member is missing.
func (r *mdnsRunner) restartIfDue() {
	addrs, peers := lanAddrs(r.mesh), r.mesh.Peers()
	connected := countConnected(peers)
	looking := r.service == nil || connected == 0 || connected < len(peers)
	if slices.Equal(addrs, r.startedOn) && (!looking || time.Since(r.started) < mdnsRenewal) {
		return
	}
	r.stop()
	r.started, r.startedOn = time.Now(), addrs
	if len(addrs) == 0 {
		return
	}
	r.service = mdns.NewMdnsService(r.mesh.Host, serviceName(r.mesh.Certificate().Cluster()), r.dialer)
	if err := r.service.Start(); err != nil {
		r.log.Debug("cannot start mDNS", "error", err)
		r.stop()
	}
}

func (r *mdnsRunner) stop() {
	if r.service != nil {
		r.service.Close()
		r.service = nil
	}
}

// lanAddrs returns where a node listens, loopback apart. A node with no such
// address stays off the LAN altogether.
func lanAddrs(m *mesh.Mesh) []string {
	return slices.DeleteFunc(m.ListenAddrs(), func(addr string) bool {
		at, err := netip.ParseAddrPort(addr)
		return err != nil || at.Addr().IsLoopback()
	})
}

// dialByMDNS dials the nodes that answer until ctx ends, and announces nothing.
func dialByMDNS(ctx context.Context, m *mesh.Mesh, log *slog.Logger) {
	var all sync.WaitGroup
	defer all.Wait()
	dialer := newMDNSDialer(ctx, m, log)
	// One for each, since a machine may lack either.
	for _, family := range []zeroconf.IPType{zeroconf.IPv4, zeroconf.IPv6} {
		all.Go(func() {
			err := browse(ctx, m.Certificate().Cluster(), family, func(found peer.AddrInfo) {
				all.Go(func() { dialer.HandlePeerFound(found) })
			})
			if err != nil {
				log.Debug("cannot ask by mDNS", "error", err)
			}
		})
	}
}

// BrowseKeys asks by mDNS over IPv4 until ctx ends, and returns the keys of the cluster's
// nodes that answer. It announces nothing and dials nobody, so the keys are only claimed.
func BrowseKeys(ctx context.Context, cluster pki.PublicKey) (keys []pki.PublicKey, err error) {
	err = browse(ctx, cluster, zeroconf.IPv4, func(found peer.AddrInfo) {
		key, err := found.ID.ExtractPublicKey()
		if err != nil {
			return
		}
		if raw, _ := key.Raw(); len(raw) == len(cluster) {
			keys = append(keys, pki.PublicKey(raw))
		}
	})
	return keys, err
}

// browse calls found for each node that answers, until ctx ends. libp2p's service would also
// announce the asker, so this reads that service's records itself.
func browse(ctx context.Context, cluster pki.PublicKey, family zeroconf.IPType, found func(peer.AddrInfo)) error {
	entries, ended := make(chan *zeroconf.ServiceEntry), make(chan error, 1)
	go func() {
		ended <- zeroconf.Browse(ctx, serviceName(cluster), "local", entries, zeroconf.SelectIPTraffic(family))
	}()
	for {
		select {
		case err := <-ended:
			return err
		case entry, open := <-entries:
			if !open {
				return <-ended
			}
			for _, info := range announced(entry.Text) {
				found(info)
			}
		}
	}
}

// announced returns the peers in a service's TXT records.
func announced(records []string) []peer.AddrInfo {
	var addrs []ma.Multiaddr
	for _, record := range records {
		if addr, err := ma.NewMultiaddr(strings.TrimPrefix(record, "dnsaddr=")); err == nil {
			addrs = append(addrs, addr)
		}
	}
	peers, _ := peer.AddrInfosFromP2pAddrs(addrs...) // one with no key spoils only its own answer
	return peers
}

// mdnsDialer dials the peers that mDNS finds.
type mdnsDialer struct {
	ctx   context.Context
	mesh  *mesh.Mesh
	log   *slog.Logger
	dials semaphore
}

func newMDNSDialer(ctx context.Context, m *mesh.Mesh, log *slog.Logger) mdnsDialer {
	return mdnsDialer{ctx, m, log, make(semaphore, maxMDNSDials)}
}

// HandlePeerFound dials only within our own subnets, since anyone can answer mDNS.
func (d mdnsDialer) HandlePeerFound(found peer.AddrInfo) {
	if !d.dials.tryAcquire() {
		return
	}
	defer d.dials.release()
	if addrs := onLink(mesh.HostPorts(found.Addrs...), mesh.Subnets()); len(addrs) > 0 {
		if err := d.mesh.Dialer.DialPeer(d.ctx, found.ID, addrs); err != nil {
			d.log.Debug("cannot reach a node found by mDNS", "error", err)
		}
	}
}

func onLink(addrs []string, subnets []netip.Prefix) []string {
	return slices.DeleteFunc(addrs, func(addr string) bool {
		at, err := netip.ParseAddrPort(addr)
		return err != nil || at.Addr().IsLoopback() ||
			!slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Contains(at.Addr()) })
	})
}
