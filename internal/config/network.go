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
	defaultListen = "0.0.0.0:7420"
	maxPeers      = pki.MaxMembers
	maxAdvertise  = 16
)

var hostName = regexp.MustCompile(`^([A-Za-z0-9_-]{1,63}\.){0,8}[A-Za-z][A-Za-z0-9_-]{0,62}\.?$`)

type linkDocument struct{ Rate string }

// readAddrPort reads an address to listen on, in which the host may be left out.
func readAddrPort(at key, text, example string) (address netip.AddrPort, err error) {
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		address, err = netip.ParseAddrPort(net.JoinHostPort(cmp.Or(host, "0.0.0.0"), port))
	}
	if err != nil {
		return address, at.invalid("is %q, which is not an IP address and a port", text).Fix("Write it like this: %s = %q", at.path, example)
	}
	return address, nil
}

func checkAddresses(at key, list []string, limit int) error {
	if len(list) > limit {
		return at.invalid("has %d addresses", len(list)).Fix("Keep at most %d.", limit)
	}
	for _, address := range list {
		if !dialable(address) {
			return at.invalid("has %q, which is not a host and a port that can be dialled", address).
				Fix(`Write each like "192.0.2.7:7420", "[2001:db8::7]:7420" or "lab.example:7420".`)
		}
	}
	return nil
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

func readRates(links key, docs map[string]linkDocument) (map[string]float64, error) {
	rates := make(map[string]float64, len(docs))
	for _, name := range slices.Sorted(maps.Keys(docs)) {
		at, text := links.with(name), docs[name].Rate
		rate, ok := quantity.ParseRate(text)
		switch {
		case pki.CheckName(name) != nil:
			return nil, at.invalid("cannot be a node's name").Fix("Name the node at the link's other end, as `edged peers` does.")
		case !at.with("rate").isSet():
			return nil, at.invalid("has no rate").Fix(`Add one, like this: rate = "5Mbit"`)
		case !ok:
			return nil, at.with("rate").invalid("is %q, which is not a rate", text).
				Fix(`Give a number above zero and one of bit, kbit, Mbit and Gbit, like this: rate = "5Mbit"`)
		}
		rates[name] = rate
	}
	return rates, nil
}
