package mesh

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/edged/edged/internal/base/fault"
)

// An address is a host:port that stands for both QUIC and TCP.
const (
	maxAddrs      = 16 // kept for one member
	maxAddrLength = 255
	// lookupTimeout keeps a dead name server from holding up a member's other addresses.
	lookupTimeout = 2 * time.Second
)

var (
	loopback4 = netip.MustParsePrefix("127.0.0.0/8")
	loopback6 = netip.MustParsePrefix("::1/128")
)

// CheckAddr returns an error unless addr is a host:port that can be dialled.
func CheckAddr(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	number, _ := strconv.ParseUint(port, 10, 64)
	ip, _ := netip.ParseAddr(host)
	unprintable := strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' })
	if err != nil || host == "" || unprintable || ip.IsUnspecified() || number == 0 || number > 65535 || len(addr) > maxAddrLength {
		return fault.New(fault.Invalid, "%.80q is not an address to dial", addr).Fix("Write a host and a port, as in 192.0.2.7:7420.")
	}
	return nil
}

func checkAdvertised(addrs []string) error {
	if len(addrs) > maxAddrs {
		return fault.New(fault.Invalid, "advertise has %d addresses", len(addrs)).Fix("List at most %d.", maxAddrs)
	}
	for _, addr := range addrs {
		if err := CheckAddr(addr); err != nil {
			return err
		}
	}
	return nil
}

// cleanAddrs returns the first maxAddrs valid addresses, as a sorted set.
func cleanAddrs(lists ...[]string) []string {
	var addrs []string
	for _, addr := range slices.Concat(lists...) {
		if len(addrs) < maxAddrs && CheckAddr(addr) == nil && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	slices.Sort(addrs)
	return addrs
}

func containsAll(set, addrs []string) bool {
	return !slices.ContainsFunc(addrs, func(a string) bool { return !slices.Contains(set, a) })
}

func isQUIC(addr ma.Multiaddr) bool { return len(addr) > 0 && addr[len(addr)-1].Code() == ma.P_QUIC_V1 }

// HostPorts returns the IP addresses and ports among addrs, as a sorted set.
func HostPorts(addrs ...ma.Multiaddr) []string {
	var found []string
	for _, addr := range addrs {
		if ip, err := manet.ToIP(addr); err == nil && len(addr) > 1 {
			found = append(found, net.JoinHostPort(ip.String(), addr[1].Value()))
		}
	}
	return cleanAddrs(found)
}

// multiaddrs returns the TCP address, unless TCP is off, and then the QUIC one.
func (st *stack) multiaddrs(at netip.AddrPort) []ma.Multiaddr {
	ip, family := at.Addr().Unmap().WithZone(""), "ip4"
	if ip.Is6() {
		family = "ip6"
	}
	overQUIC := ma.StringCast(fmt.Sprintf("/%s/%s/udp/%d/quic-v1", family, ip, at.Port()))
	if st.noTCP {
		return []ma.Multiaddr{overQUIC}
	}
	return []ma.Multiaddr{ma.StringCast(fmt.Sprintf("/%s/%s/tcp/%d", family, ip, at.Port())), overQUIC}
}

// resolve looks names up afresh, since a name may follow a node to a new address.
func (st *stack) resolve(ctx context.Context, addrs []string) ([]ma.Multiaddr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, errs := make([][]ma.Multiaddr, len(addrs)), make([]error, len(addrs))
	var lookups sync.WaitGroup
	for i, addr := range addrs {
		lookups.Go(func() {
			if CheckAddr(addr) != nil {
				return
			}
			host, port, _ := net.SplitHostPort(addr)
			number, _ := strconv.ParseUint(port, 10, 16)
			var ips []netip.Addr
			ips, errs[i] = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
			for _, ip := range ips[:min(len(ips), maxAddrs)] {
				found[i] = append(found[i], st.multiaddrs(netip.AddrPortFrom(ip, uint16(number)))...)
			}
		})
	}
	lookups.Wait()
	if targets := slices.Concat(found...); len(targets) > 0 {
		return targets, nil
	}
	return nil, cmp.Or(append(errs, errNoAddress)...)
}

// Subnets returns this machine's addresses on interfaces that are up, each with
// its prefix length. It is empty if the kernel will not say.
func Subnets() []netip.Prefix {
	var subnets []netip.Prefix
	interfaces, _ := net.Interfaces()
	for _, iface := range interfaces {
		if iface.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, _ := iface.Addrs()
		for _, addr := range addrs {
			if subnet, err := netip.ParsePrefix(addr.String()); err == nil {
				subnets = append(subnets, subnet)
			}
		}
	}
	return subnets
}
