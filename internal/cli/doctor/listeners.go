package doctor

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"net/netip"
	"slices"
	"syscall"

	"github.com/edged/edged/internal/cli/doctor/diagnosis"
)

// tcpPort is a key of the config, and the address that a running daemon took for it.
type tcpPort struct {
	key          string
	wanted, held netip.AddrPort
}

func (x *examination) checkListeners() {
	// A daemon in any other state may hold the ports, or be about to take them.
	if x.config == nil || x.isUser() || !x.daemonIs(diagnosis.Ready) && !x.daemonIs(diagnosis.Stopped) {
		return
	}
	port := func(key string, wanted netip.AddrPort, held string) tcpPort {
		at, _ := netip.ParseAddrPort(held) // not valid if it holds none
		return tcpPort{key, wanted, at}
	}
	ports := []tcpPort{
		port("listen", x.config.Listen, x.status.Listen),
		port("http_listen", x.config.Listeners.HTTP, x.status.HTTPListen),
		port("pg_listen", x.config.Listeners.PG, x.status.PGListen),
	}
	for i, p := range ports {
		if i == 0 || !p.wanted.IsValid() {
			continue
		}
		l := diagnosis.Listener{Key: p.key, Address: p.wanted.String(), Number: p.wanted.Port()}
		clash := slices.IndexFunc(ports[:i], func(other tcpPort) bool { return overlap(other.wanted, p.wanted) })
		// Until a restart, the daemon may hold it for another key.
		holder := slices.IndexFunc(ports, func(other tcpPort) bool { return overlap(other.held, p.wanted) })
		switch {
		case clash >= 0:
			l.Clash = ports[clash].key
		case holder >= 0:
			l.Held = true
		case p.held.IsValid() && p.wanted.Port() == 0:
			l.Held, l.Address = true, p.held.String()
		default:
			l.Problem = bindTCP(p.wanted)
			l.Taken = errors.Is(l.Problem, syscall.EADDRINUSE)
		}
		x.Listeners = append(x.Listeners, l)
	}
}

// overlap reports whether a socket on one address shuts out one on the other.
func overlap(a, b netip.AddrPort) bool {
	return a.Port() != 0 && a.Port() == b.Port() && (a.Addr() == b.Addr() || a.Addr().IsUnspecified() || b.Addr().IsUnspecified())
}

func (x *examination) readCertificate() {
	if x.config == nil || x.isUser() || x.config.Listeners.Cert == "" {
		return
	}
	pair, err := tls.LoadX509KeyPair(x.config.Listeners.Cert, x.config.Listeners.Key)
	x.Certificate = &diagnosis.Certificate{File: x.config.Listeners.Cert, Problem: err, Denied: errors.Is(err, fs.ErrPermission), Shown: x.status.TLSExpires}
	if err == nil {
		x.Certificate.Begins, x.Certificate.Expires = pair.Leaf.NotBefore, pair.Leaf.NotAfter
	}
}
