// Package mqtt speaks MQTT 5 to a broker: it subscribes for a stream, and publishes a query's results.
package mqtt

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/fault"
)

const (
	// maxText is the most bytes in a topic, a name or a password, by the protocol.
	maxText = math.MaxUint16
	maxCA   = 4 << 20
)

// Broker says where one is, and how to log in. Its files are read at each connection.
type Broker struct {
	// URL is tcp://HOST[:PORT], or tls://HOST[:PORT]. The schemes mqtt, and ssl and mqtts, mean the same.
	URL          string
	Username     string
	PasswordFile string
	// CA is a file of the PEM certificates to trust, in place of the system's.
	CA string
}

// Check says what is wrong with the settings or with their files. It does not connect.
func (b Broker) Check() error {
	_, err := b.load()
	return err
}

// Flaw says what is wrong with the settings alone, and under which key of a config, or returns nil.
func (b Broker) Flaw() (key string, _ *fault.Error) {
	u, err := url.Parse(b.URL)
	switch _, secure, ok := address(b.URL); {
	case err == nil && u.User != nil:
		return "mqtt", fault.New(fault.Invalid, "the broker's URL has a user name or a password in it").Fix("Give the user name apart, and the password in a file.")
	case !ok:
		return "mqtt", fault.New(fault.Invalid, "the broker's URL is not a scheme, a host and a port").
			Fix(`Write it like "tcp://127.0.0.1:1883", or "tls://broker.example:8883".`)
	case b.CA != "" && !secure:
		return "ca", fault.New(fault.Invalid, "a CA is given for a broker that is reached without TLS").Fix(`Start the broker's URL with "tls://".`)
	case b.Username != "" && !isText(b.Username):
		return "username", fault.New(fault.Invalid, "the user name cannot be sent by MQTT").Fix("Use up to %d bytes of printable text.", maxText)
	}
	return "", nil
}

func address(text string) (hostPort string, secure, ok bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", false, false
	}
	port := cmp.Or(u.Port(), "1883")
	switch u.Scheme {
	case "tcp", "mqtt":
	case "tls", "ssl", "mqtts":
		port, secure = cmp.Or(u.Port(), "8883"), true
	default:
		return "", false, false
	}
	n, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(u.Hostname(), port), secure, err == nil && n > 0
}

// login is a broker's settings with their files read.
type login struct {
	address  string
	password []byte
	// tls is nil for plain TCP.
	tls *tls.Config
}

func (b Broker) load() (l login, err error) {
	if _, flaw := b.Flaw(); flaw != nil {
		return l, flaw
	}
	var secure bool
	l.address, secure, _ = address(b.URL)
	if secure {
		host, _, _ := net.SplitHostPort(l.address) // Flaw has checked it
		l.tls = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: host}
	}
	if b.PasswordFile != "" {
		text, err := readText(b.PasswordFile, maxText)
		if err != nil {
			return l, fault.New(fault.Invalid, "cannot read the broker's password: %v", err).Fix("Put it alone in a file that the daemon's user can read.")
		}
		l.password = bytes.TrimRight(text, "\r\n")
	}
	if b.CA != "" {
		l.tls.RootCAs, err = readCA(b.CA)
		if err != nil {
			return l, fault.New(fault.Invalid, "cannot read the broker's CA: %v", err).Fix("Name a PEM file that the daemon's user can read.")
		}
	}
	return l, nil
}

func readCA(path string) (*x509.CertPool, error) {
	text, err := readText(path, maxCA)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if ok := pool.AppendCertsFromPEM(text); !ok {
		return nil, errors.New(path + " holds no certificate")
	}
	return pool, nil
}

func readText(path string, most int64) ([]byte, error) {
	// To open a pipe could wait for ever.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > most) {
		return nil, errors.New(path + " is not a small plain file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return charset.ReadAll(f, most)
}

func isText(s string) bool {
	return s != "" && len(s) <= maxText && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}
