package agent

import (
	"errors"
	"io"
	"log/slog"
	"net/netip"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire"
	"github.com/edged/edged/internal/api/web"
	"github.com/edged/edged/internal/config"
)

// listeners is where other processes reach the node: the control socket, HTTP and the PostgreSQL protocol.
type listeners struct {
	log     *slog.Logger
	metrics *api.Metrics
	keyPair api.KeyPair

	control *api.Server
	// http and pg are nil where they are off.
	http, pg *api.Listener
	servers  []io.Closer
}

func newListeners(log *slog.Logger) *listeners {
	return &listeners{log: log, metrics: api.NewMetrics()}
}

// open takes the socket and the ports. Until serve, the socket says that the node is starting.
func (l *listeners) open(dir string, cfg *config.Config) (err error) {
	l.control, err = api.Listen(dir, l.log)
	if err != nil {
		return err
	}
	l.servers = append(l.servers, l.control)
	applyKeyPair, err := l.prepareKeyPair(cfg)
	if err != nil {
		return err
	}
	applyKeyPair()
	l.http, err = l.listen(cfg, web.Name, cfg.Listeners.HTTP)
	if err != nil {
		return err
	}
	l.pg, err = l.listen(cfg, pgwire.Name, cfg.Listeners.PG)
	return err
}

func (l *listeners) listen(cfg *config.Config, name string, address netip.AddrPort) (*api.Listener, error) {
	if !address.IsValid() {
		return nil, nil
	}
	listener, err := api.ListenOn(name, address, l.keyPair.Config(), l.metrics)
	if err != nil {
		return nil, cfg.Errorf(cfg.KeyLine(name+"_listen"), "%v", err).Fix("Choose an address of this machine, and a port that is free.")
	}
	return listener, nil
}

// prepareKeyPair checks a config's certificate, and returns the function that puts it to use.
func (l *listeners) prepareKeyPair(cfg *config.Config) (apply func(), err error) {
	if cfg.Listeners.Cert == "" {
		return func() {}, nil
	}
	apply, err = l.keyPair.Prepare(cfg.Listeners.Cert, cfg.Listeners.Key)
	if err != nil {
		return nil, cfg.Errorf(cfg.KeyLine("tls_cert"), "cannot use the certificate: %v", err).
			Fix("Name a certificate and its key, in PEM files that the daemon can read; `edged tls` makes a pair.")
	}
	return apply, nil
}

// serve answers on all of them. The time zone is that of a PostgreSQL client which names none.
func (l *listeners) serve(node api.Node, tokens *api.TokenStore, zone string) {
	l.metrics.Watch(node)
	auth := api.NewAuthenticator(node, tokens, l.metrics)
	if l.http != nil {
		l.servers = append(l.servers, web.Serve(l.http, auth, l.log))
	}
	if l.pg != nil {
		l.servers = append(l.servers, pgwire.Serve(l.pg, auth, zone, l.log))
	}
	l.control.Ready(node)
}

// stop cancels the requests in progress, and waits for them.
func (l *listeners) stop() (err error) {
	for _, server := range l.servers {
		err = errors.Join(err, server.Close())
	}
	return err
}

// release frees the ports that no server has closed, as after a failed start.
func (l *listeners) release() {
	for _, listener := range []*api.Listener{l.http, l.pg} {
		if listener != nil {
			listener.Close()
		}
	}
}

func addressOf(l *api.Listener) string {
	if l == nil {
		return ""
	}
	return l.Addr().String()
}
