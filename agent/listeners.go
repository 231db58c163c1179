package agent

import (
	"net/netip"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire"
	"github.com/edged/edged/internal/api/web"
	"github.com/edged/edged/internal/config"
)

// prepareKeyPair checks a config's certificate, and returns the function that makes it the listeners'.
func (n *Node) prepareKeyPair(cfg *config.Config) (apply func(), err error) {
	if cfg.Listeners.Cert == "" {
		return func() {}, nil
	}
	if apply, err = n.keyPair.Prepare(cfg.Listeners.Cert, cfg.Listeners.Key); err != nil {
		return nil, cfg.Errorf(cfg.KeyLine("tls_cert"), "cannot use the certificate: %v", err).
			Fix("Name a certificate and its key, in PEM files that the daemon can read; `edged tls` makes a pair.")
	}
	return apply, nil
}

// openListeners takes the ports, so that a wrong one fails the start before the tables load.
func (n *Node) openListeners(cfg *config.Config) error {
	apply, err := n.prepareKeyPair(cfg)
	if err != nil {
		return err
	}
	apply()
	open := func(name string, address netip.AddrPort) (*api.Listener, error) {
		if !address.IsValid() {
			return nil, nil
		}
		l, err := api.ListenOn(name, address, n.keyPair.Config(), n.meter)
		if err != nil {
			return nil, cfg.Errorf(cfg.KeyLine(name+"_listen"), "%v", err).Fix("Choose an address of this machine, and a port that is free.")
		}
		n.onClose(func() error { l.Close(); return nil }) // its server may have closed it
		return l, nil
	}
	if n.http, err = open(web.Name, cfg.Listeners.HTTP); err != nil {
		return err
	}
	n.pg, err = open(pgwire.Name, cfg.Listeners.PG)
	return err
}

// serve answers on the control socket and the listeners.
func (n *Node) serve(s service) {
	n.meter.Watch(s)
	gate := api.NewGate(s, s.Keyring, n.meter)
	if n.http != nil {
		n.servers = append(n.servers, web.Serve(n.http, gate, n.log))
	}
	if n.pg != nil {
		zone := "UTC"
		if n.engine != nil {
			zone = n.engine.Zone
		}
		n.servers = append(n.servers, pgwire.Serve(n.pg, gate, zone, n.log))
	}
	n.control.Ready(s)
}

func addressOf(l *api.Listener) string {
	if l == nil {
		return ""
	}
	return l.Addr().String()
}
