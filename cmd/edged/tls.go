package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	tlsCert, tlsKey = "edged.crt", "edged.key"
	// Nobody is there to renew a board's certificate.
	certYears = 10
)

var isHostName = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`).MatchString

func newTLSCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tls [HOST]...",
		Short: "Make a self-signed certificate for the listeners",
		Long: `Write edged.crt and edged.key in the node's folder, and print the lines of edged.toml
that use them. The certificate is for each HOST, which is a name or an IP address,
or else for this machine's name and addresses. It lasts ten years.

Give edged.crt to the clients, and keep edged.key on the node.`,
		Example: `  edged tls
  edged tls clinic.example 192.0.2.9`,
	}
	dirFlag := addDirFlag(cmd)
	replace := cmd.Flags().Bool("replace", false, "replace the files if they are there")
	cmd.RunE = func(cmd *cobra.Command, hosts []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		identity, err := state.Folder(dir).IdentityFile().Load()
		if err != nil {
			return err
		}
		if identity.Certificate.User() {
			return fault.New(fault.Invalid, "%s is a user, and only a node has listeners", identity.Certificate.Name()).Fix("Run it on the node that will serve.")
		}
		for _, name := range []string{tlsCert, tlsKey} {
			if _, err := os.Lstat(filepath.Join(dir, name)); !*replace && !errors.Is(err, fs.ErrNotExist) {
				return fault.New(fault.Invalid, "%s is there already", filepath.Join(dir, name)).Fix("Pass --replace for a new pair, which each client must then be given.")
			}
		}
		for _, host := range hosts {
			if net.ParseIP(host) == nil && !isHostName(host) {
				return fault.New(fault.Invalid, "%.80q is neither an IP address nor a host's name", host).Fix("Give it in ASCII, with no scheme or port, as in clinic.example.")
			}
		}
		if len(hosts) == 0 {
			hosts = ownHosts()
		}
		cert, key, err := selfSigned("edged node "+identity.Certificate.Name(), hosts, time.Now())
		if err != nil {
			return fault.New(fault.Invalid, "cannot make a certificate for %q: %v", hosts, err).Fix("Give each host as an IP address or a name in ASCII.")
		}
		if err := disk.Replace(filepath.Join(dir, tlsKey), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})); err != nil {
			return err
		}
		if err := disk.Replace(filepath.Join(dir, tlsCert), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})); err != nil {
			return err
		}
		tell(cmd.ErrOrStderr(), "%s is for %v.\nIts SHA-256 fingerprint is %X.\nPut these at the top of edged.toml:", filepath.Join(dir, tlsCert), hosts, sha256.Sum256(cert))
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "tls_cert = %q\ntls_key = %q\n", tlsCert, tlsKey)
		return err
	}
	return cmd
}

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

// selfSigned returns a certificate that can sign no other, and its key, both in DER.
func selfSigned(name string, hosts []string, now time.Time) (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		// A client's clock may be years behind.
		NotBefore: now.AddDate(-certYears, 0, 0), NotAfter: now.AddDate(certYears, 0, 0),
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return cert, key, err
}
