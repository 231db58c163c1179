// Package tlscert makes a self-signed certificate for a node's listeners.
package tlscert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
)

// The files, in the node's folder.
const (
	CertFile = "edged.crt"
	KeyFile  = "edged.key"
)

// Years is how long a certificate lasts. Nobody is there to renew a board's.
const Years = 10

// Certificate describes one that was written.
type Certificate struct {
	Path        string
	Hosts       []string
	Fingerprint [sha256.Size]byte
}

// Write makes a certificate and its key in a node's folder, for the hosts or else for this machine.
func Write(dir string, hosts []string, replace bool) (Certificate, error) {
	identity, err := state.Folder(dir).IdentityFile().Load()
	if err != nil {
		return Certificate{}, err
	}
	name := identity.Certificate.Name()
	if identity.Certificate.User() {
		return Certificate{}, fault.New(fault.Invalid, "%s is a user, and only a node has listeners", name).Fix("Run it on the node that will serve.")
	}
	certPath, keyPath := filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)
	for _, path := range []string{certPath, keyPath} {
		if _, err := os.Lstat(path); !replace && !errors.Is(err, fs.ErrNotExist) {
			return Certificate{}, fault.New(fault.Invalid, "%s is there already", path).Fix("Pass --replace for a new pair, which each client must then be given.")
		}
	}
	for _, host := range hosts {
		if net.ParseIP(host) == nil && !isHostName(host) {
			return Certificate{}, fault.New(fault.Invalid, "%.80q is neither an IP address nor a host's name", host).Fix("Give it in ASCII, with no scheme or port, as in clinic.example.")
		}
	}
	if len(hosts) == 0 {
		hosts = ownHosts()
	}
	cert, key, err := SelfSigned("edged node "+name, hosts, time.Now())
	if err != nil {
		return Certificate{}, fault.New(fault.Invalid, "cannot make a certificate for %q: %v", hosts, err).Fix("Give each host as an IP address or a name in ASCII.")
	}
	if err := disk.Replace(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})); err != nil {
		return Certificate{}, err
	}
	if err := disk.Replace(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})); err != nil {
		return Certificate{}, err
	}
	return Certificate{certPath, hosts, sha256.Sum256(cert)}, nil
}

var isHostName = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`).MatchString

func ownHosts() []string {
	hosts := []string{"localhost"}
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name, name+".local")
	}
	addresses, _ := net.InterfaceAddrs() // the names will do
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLinkLocalUnicast() {
			hosts = append(hosts, network.IP.String())
		}
	}
	return hosts
}

// SelfSigned returns a certificate that can sign no other, and its key, both in DER.
func SelfSigned(name string, hosts []string, now time.Time) (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		// A client's clock may be years behind.
		NotBefore: now.AddDate(-Years, 0, 0), NotAfter: now.AddDate(Years, 0, 0),
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return cert, key, err
}
