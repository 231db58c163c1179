package config

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"

	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	defaultPort  = 7420
	maxPeers     = pki.MaxMembers
	maxAdvertise = 16
)

var hostName = regexp.MustCompile(`^([A-Za-z0-9_-]{1,63}\.){0,8}[A-Za-z][A-Za-z0-9_-]{0,62}\.?$`)

func (c *Config) setNetwork(doc document) (err error) {
	c.MDNS = doc.MDNS == nil || *doc.MDNS
	c.Listen = netip.AddrPortFrom(netip.IPv4Unspecified(), defaultPort)
	if doc.Listen != nil {
		if c.Listen, err = parseListen(*doc.Listen); err != nil {
			return c.source.Invalid(keyPath{"listen"}, "is %q, which is not an IP address and a port", *doc.Listen).
				Fix(`Write it like this: listen = "0.0.0.0:7420"`)
		}
	}
	if c.Peers, err = c.addresses("peers", doc.Peers, maxPeers); err != nil {
		return err
	}
	if c.Advertise, err = c.addresses("advertise", doc.Advertise, maxAdvertise); err != nil {
		return err
	}
	c.Rates = make(map[string]float64, len(doc.Links))
	for _, name := range slices.Sorted(maps.Keys(doc.Links)) {
		at, text := keyPath{"links", name}, doc.Links[name].Rate
		if pki.CheckName(name) != nil {
			return c.source.Invalid(at, "cannot be a node's name").Fix("Name the node at the link's other end, as `edged peers` does.")
		}
		if !c.source.Has(at.With("rate")) {
			return c.source.Invalid(at, "has no rate").Fix(`Add one, like this: rate = "5Mbit"`)
		}
		rate, ok := quantity.ParseRate(text)
		if !ok {
			return c.source.Invalid(at.With("rate"), "is %q, which is not a rate", text).
				Fix(`Give a number above zero and one of bit, kbit, Mbit and Gbit, like this: rate = "5Mbit"`)
		}
		c.Rates[name] = rate
	}
	return nil
}

func parseListen(text string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.ParseAddrPort(net.JoinHostPort(cmp.Or(host, "0.0.0.0"), port))
}

func (c *Config) addresses(name string, list []string, limit int) ([]string, error) {
	if len(list) > limit {
		return nil, c.source.Invalid(keyPath{name}, "has %d addresses", len(list)).Fix("Keep at most %d.", limit)
	}
	for _, address := range list {
		if !dialable(address) {
			return nil, c.source.Invalid(keyPath{name}, "has %q, which is not a host and a port that can be dialled", address).
				Fix(`Write each like "192.0.2.7:7420", "[2001:db8::7]:7420" or "lab.example:7420".`)
		}
	}
	return list, nil
}

func dialable(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return !ip.IsUnspecified()
	}
	return hostName.MatchString(host)
}
