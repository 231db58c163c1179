package config

import "net/netip"

// Listeners is where a node serves programs and browsers.
type Listeners struct {
	// HTTP and PG are not valid where that listener is off.
	HTTP, PG netip.AddrPort
	// Cert and Key are PEM files, or both empty. With them, each listener speaks TLS.
	Cert, Key string
}

func readListeners(root key, doc document) (Listeners, error) {
	l := Listeners{Cert: root.absolute(doc.TLSCert), Key: root.absolute(doc.TLSKey)}
	switch {
	case l.Cert == "" && l.Key != "":
		return l, root.with("tls_key").invalid("has no tls_cert").Fix("Name the certificate's file too.")
	case l.Key == "" && l.Cert != "":
		return l, root.with("tls_cert").invalid("has no tls_key").Fix("Name the file of the certificate's key too.")
	}
	var err error
	l.HTTP, err = readListener(root.with("http_listen"), doc.HTTPListen, "127.0.0.1:7421", l.Cert != "")
	if err != nil {
		return l, err
	}
	l.PG, err = readListener(root.with("pg_listen"), doc.PGListen, "127.0.0.1:7422", l.Cert != "")
	return l, err
}

func readListener(at key, text *string, example string, hasTLS bool) (netip.AddrPort, error) {
	if text == nil {
		return netip.AddrPort{}, nil
	}
	address, err := readAddrPort(at, *text, example)
	if err == nil && !address.Addr().IsLoopback() && !hasTLS {
		err = at.invalid("is not on loopback, so it needs TLS, or tokens and answers would cross the network in the clear").
			Fix("Run `edged tls` for a self-signed certificate, or get one from your own authority, and name its files with tls_cert and tls_key.")
	}
	return address, err
}
