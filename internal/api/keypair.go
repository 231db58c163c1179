package api

import (
	"crypto/tls"
	"sync/atomic"
	"time"
)

// KeyPair is the certificate that the listeners show, which a reload can replace.
type KeyPair struct {
	current atomic.Pointer[tls.Certificate]
}

// Prepare reads PEM files, and returns the function that puts them to use.
func (k *KeyPair) Prepare(certFile, keyFile string) (apply func(), err error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	return func() { k.current.Store(&pair) }, err
}

// Config returns that of a listener, or nil if there is no certificate.
func (k *KeyPair) Config() *tls.Config {
	if k.current.Load() == nil {
		return nil
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.current.Load(), nil }}
}

// Expires returns the end of the certificate in use, or the zero time if there is none.
func (k *KeyPair) Expires() time.Time {
	if pair := k.current.Load(); pair != nil {
		return pair.Leaf.NotAfter
	}
	return time.Time{}
}
