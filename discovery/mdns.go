package discovery

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"

	"github.com/edged/edged/internal/mesh"
)

const (
	networkCheck = 2 * time.Second
	// The service does not report a peer twice in 53 minutes, so it is made anew
	// this often while a member is missing.
	mdnsRenewal = 15 * time.Second
	// maxMDNSDials bounds what anyone on the LAN can make this node do.
	maxMDNSDials = 8
)

// browse runs mDNS, and restarts it when the machine's addresses change, since a
// service that starts before its interface never recovers.
func (d *Discovery) browse() {
	// A hash, because the cluster's key is nobody else's business.
	cluster := d.mesh.Certificate().Cluster()
	hash := digestOf(cluster[:])
	name := fmt.Sprintf("_edged-%x._udp", hash[:4])
	finder := finder{d, make(chan struct{}, maxMDNSDials)}

	var service mdns.Service
	stop := func() {
		if service != nil {
			service.Close()
			service = nil
		}
	}
	defer stop()
	var started time.Time
	var startedOn []string
	for live := true; live; live = pause(d.ctx, networkCheck, nil) {
		addrs := d.lanAddrs()
		connected, members := d.census()
		looking := service == nil || connected == 0 || connected < members
		if slices.Equal(addrs, startedOn) && (!looking || time.Since(started) < mdnsRenewal) {
			continue
		}
		stop()
		if started, startedOn = time.Now(), addrs; len(addrs) == 0 {
			continue
		}
		service = mdns.NewMdnsService(d.mesh.Host(), name, finder)
		if err := service.Start(); err != nil {
			d.log.Debug("cannot start mDNS", "error", err)
			stop()
		}
	}
}

// lanAddrs returns where this node listens, loopback apart. A node with no such
// address stays off the LAN altogether.
func (d *Discovery) lanAddrs() []string {
	return slices.DeleteFunc(d.mesh.ListenAddrs(), func(addr string) bool {
		at, err := netip.ParseAddrPort(addr)
		return err != nil || at.Addr().IsLoopback()
	})
}

type finder struct {
	d     *Discovery
	slots chan struct{}
}

// HandlePeerFound dials only within our own subnets, since anyone can answer mDNS.
func (f finder) HandlePeerFound(found peer.AddrInfo) {
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	default:
		return
	}
	if addrs := onLink(mesh.HostPorts(found.Addrs...), mesh.Subnets()); len(addrs) > 0 {
		if err := f.d.mesh.DialPeer(f.d.ctx, found.ID, addrs); err != nil {
			f.d.log.Debug("cannot reach a node found by mDNS", "error", err)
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
