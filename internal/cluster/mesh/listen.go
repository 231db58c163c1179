package mesh

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
)

const (
	listenRetry  = time.Second
	maxPortTries = 20
)

func parseListen(text string) (netip.AddrPort, error) {
	addr := text
	if strings.HasPrefix(addr, ":") {
		addr = "0.0.0.0" + addr
	} else if port, ok := strings.CutPrefix(addr, "localhost:"); ok {
		addr = "127.0.0.1:" + port
	}
	at, err := netip.ParseAddrPort(addr)
	if err != nil {
		return at, fault.New(fault.Invalid, "cannot listen on %.80q", text).Fix("Set listen to an IP address and a port, as in %q.", DefaultListen)
	}
	return at, nil
}

// listenOrRetry waits in the background for an address that the machine lacks, if it has none
// at all so far. On a machine that has others, that is more likely a mistake in the config.
func (st *stack) listenOrRetry(span *life.Span, at netip.AddrPort, log *slog.Logger) error {
	err := st.listen(at)
	networked := slices.ContainsFunc(Subnets(), func(p netip.Prefix) bool { return p.Addr().IsGlobalUnicast() })
	if err == nil || networked || at.Addr().IsLoopback() || at.Addr().IsUnspecified() {
		return err
	}
	log.Warn("this machine has no network yet, and the node will listen once it has", "listen", at)
	span.Go(func() {
		for {
			if err := st.listen(at); err == nil {
				log.Info("listening", "listen", at)
				return
			}
			st.swarm.ListenClose(st.swarm.ListenAddresses()...)
			select {
			case <-time.After(listenRetry):
			case <-span.Done():
				return
			}
		}
	})
	return nil
}

func (st *stack) listen(at netip.AddrPort) error {
	err := st.bind(at)
	// The port that the kernel picks for TCP may be taken for UDP.
	for tries := 1; at.Port() == 0 && errors.Is(err, syscall.EADDRINUSE) && tries < maxPortTries; tries++ {
		st.swarm.ListenClose(st.swarm.ListenAddresses()...)
		err = st.bind(at)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EADDRINUSE):
		return fault.New(fault.Failed, "the address %s is already in use", at).Fix("Stop what holds it, or set another port in listen, in edged.toml.")
	default:
		return fault.New(fault.Failed, "cannot listen on %s: %v", at, err).Fix("Set listen in edged.toml to an address of this machine, or to %q.", DefaultListen)
	}
}

func (st *stack) bind(at netip.AddrPort) error {
	ips, port := []netip.Addr{at.Addr()}, at.Port()
	if at.Addr() == netip.IPv6Unspecified() {
		ips = append(ips, netip.IPv4Unspecified())
	}
	for _, ip := range ips {
		for i := range st.multiaddrs(at) {
			if err := st.swarm.AddListenAddr(st.multiaddrs(netip.AddrPortFrom(ip, port))[i]); err != nil {
				return err
			}
			port = st.bound()[0].Port()
		}
	}
	return nil
}

// bound returns the addresses of the listening sockets, with repeats.
func (st *stack) bound() []netip.AddrPort {
	var bound []netip.AddrPort
	for _, addr := range st.swarm.ListenAddresses() {
		if at, err := netip.ParseAddrPort(net.JoinHostPort(addr[0].Value(), addr[1].Value())); err == nil {
			bound = append(bound, at)
		}
	}
	return bound
}

func (st *stack) listenAddrs() []string {
	var addrs, local []string
	for _, at := range st.bound() {
		if !at.Addr().IsUnspecified() {
			addrs = append(addrs, at.String())
			continue
		}
		for _, subnet := range Subnets() {
			ip := subnet.Addr()
			addr := netip.AddrPortFrom(ip, at.Port()).String()
			switch {
			case ip.Is4() != at.Addr().Is4(), ip.Is6() && ip.IsLinkLocalUnicast():
			case ip.IsLoopback():
				local = append(local, addr)
			default:
				addrs = append(addrs, addr)
			}
		}
	}
	if len(addrs) == 0 {
		return cleanAddrs(local)
	}
	return cleanAddrs(addrs)
}
