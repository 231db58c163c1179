package config

import "net/netip"

// Listeners is where a node serves programs and browsers.
type Listeners struct {
	// HTTP and PG are not valid where that listener is off.
	HTTP, PG netip.AddrPort
	// Cert and Key are PEM files, or both empty. With them, each listener speaks TLS.
	Cert, Key string
}

const getCertificate = "Run `edged tls` for a self-signed certificate, or get one from your own authority, and name its files with tls_cert and tls_key."

func (c *Config) setListeners(doc document) error {
	l := &c.Listeners
	l.Cert, l.Key = c.beside(doc.TLSCert), c.beside(doc.TLSKey)
	if l.Cert == "" && l.Key != "" {
		return c.source.Invalid(keyPath{"tls_key"}, "has no tls_cert").Fix("Name the certificate's file too.")
	} else if l.Key == "" && l.Cert != "" {
		return c.source.Invalid(keyPath{"tls_cert"}, "has no tls_key").Fix("Name the file of the certificate's key too.")
	}
	for _, one := range []struct {
		key, example string
		text         *string
		address      *netip.AddrPort
	}{{"http_listen", "127.0.0.1:7421", doc.HTTPListen, &l.HTTP}, {"pg_listen", "127.0.0.1:7422", doc.PGListen, &l.PG}} {
		if one.text == nil {
			continue
		}
		address, err := parseListen(*one.text)
		switch {
		case err != nil:
			return c.source.Invalid(keyPath{one.key}, "is %q, which is not an IP address and a port", *one.text).Fix("Write it like this: %s = %q", one.key, one.example)
		case !address.Addr().IsLoopback() && l.Cert == "":
			return c.source.Invalid(keyPath{one.key}, "is not on loopback, so it needs TLS, or tokens and answers would cross the network in the clear").Fix(getCertificate)
		}
		*one.address = address
	}
	return nil
}

// KeyLine returns the line of a key that is in no section.
func (c *Config) KeyLine(key string) int { return c.source.Line(keyPath{key}) }
