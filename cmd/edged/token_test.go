//go:build cgo

package main

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cli/tlscert"
)

const httpListener = "http_listen = '127.0.0.1:0'\n"

func (n *node) token(flags ...string) string {
	n.t.Helper()
	return strings.TrimSuffix(n.run("token", flags...).ok(), "\n")
}

type tokenListed struct {
	Name     string
	Level    int
	ReadOnly bool `json:"read_only"`
}

func (n *node) tokens() []tokenListed {
	n.t.Helper()
	return rows[tokenListed](n.run("token list", "--format", "json"))
}

// wantReply posts to the node's listener. With TLS it trusts the node's certificate alone.
func (n *node) wantReply(secret, path, body string, status int, text string) {
	n.t.Helper()
	listener, scheme, roots := n.status(), "http://", x509.NewCertPool()
	if listener.TLS {
		scheme = "https://"
		roots.AppendCertsFromPEM([]byte(n.read(tlscert.CertFile)))
	}
	req, err := http.NewRequestWithContext(n.t.Context(), http.MethodPost, scheme+listener.HTTPListen+path, strings.NewReader(body))
	must(n.t, err)
	req.Header.Set("Authorization", "Bearer "+secret)
	reply, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}).RoundTrip(req)
	must(n.t, err)
	defer reply.Body.Close()
	if got, err := io.ReadAll(reply.Body); err != nil || reply.StatusCode != status || !strings.Contains(string(got), text) {
		n.t.Errorf("%s of %q gives %d, %s, %v\nwant %d and %q", path, body, reply.StatusCode, got, err, status, text)
	}
}

func TestLifeOfAToken(t *testing.T) {
	t.Parallel()
	s := holder("a", 2, "level = 0\ncolumns.v.level = 2\n"+airStream, "k,v\n1,secret\n")
	s.config = httpListener + s.config
	n := startCluster(t, s)[0]
	full, low := n.token("--name", "full"), n.token("--name", "low", "--level", "0", "--read-only")
	n.run("token", "--name", "low").fails(2, "already a token low")
	n.run("token", "--level", "3").fails(2, "cannot have level 3", "from 0 to 2")
	n.run("token", "--level", "-1").fails(2, "cannot have level -1")
	n.run("token", "--name", "a b").fails(2)
	n.run("token revoke", "lo").fails(2, "no token", "edged token list")

	n.restart()
	wantPrinted(t, "the tokens", n.tokens(), "[{full 2 false} {low 0 true}]")
	n.wantReply(full, "/v1/query", "FROM t", 200, "secret")
	n.wantReply(full, "/v1/streams/air", reading(1, "n", 1), 200, "")
	n.wantReply(low, "/v1/query", "SELECT k FROM t", 200, `"k":1`)
	n.wantReply(low, "/v1/query", "FROM t", 403, "level 0, below 2")
	n.wantReply(low, "/v1/streams/air", reading(2, "n", 1), 403, "read-only")

	kept := n.daemon.stderr.String() + n.run("token list").ok() + n.run("audit").ok()
	must(t, filepath.WalkDir(n.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // folders and the socket hold nothing
		kept += string(data)
		return err
	}))
	for _, secret := range []string{full, low} {
		if digest := sha256.Sum256([]byte(secret)); strings.Contains(kept, strings.TrimPrefix(secret, "edt_")) || !strings.Contains(n.read("state/tokens"), string(digest[:])) {
			t.Errorf("the node keeps more or less of %s than its hash", secret)
		}
	}
	n.wantPrivateState()

	n.run("token revoke", "full").ok()
	n.wantReply(full, "/v1/query", "SELECT 1", 401, "")
	n.restart()
	n.wantReply(full, "/v1/query", "SELECT 1", 401, "")
	wantPrinted(t, "the tokens", n.tokens(), "[{low 0 true}]")
}

func TestATokenNeedsADaemonAndAListener(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "a"})[0]
	made := n.run("token")
	made.says("no listener yet", "edged token revoke "+n.tokens()[0].Name)
	if len(strings.Fields(made.ok())) != 1 {
		t.Errorf("it prints %q", made.stdout)
	}
	n.admitUser(spec{name: "ana"}).run("token").fails(2, "user")
	n.stop()
	n.run("token").fails(4, "edged run")
}

func TestTheCertificateOfTLSServesAClient(t *testing.T) {
	t.Parallel()
	n := newNode(t, spec{name: "a"})
	n.run("tls").fails(2, "edged init")
	n.run("init", "--name", "a").ok()
	for _, host := range []string{"", "https://a.example", "a.example:7421", "größe.example"} {
		n.run("tls", host).fails(2, "neither an IP address nor")
	}
	// It is for this machine's addresses, loopback among them.
	n.configure(n.run("tls").ok() + httpListener)
	n.start()
	secret, first := n.token(), n.read(tlscert.CertFile)
	n.wantReply(secret, "/v1/query", "SELECT 7 AS n", 200, `"n":7`)
	if info, err := os.Stat(filepath.Join(n.dir, tlscert.KeyFile)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key is %v, %v", info, err)
	}

	n.run("tls").fails(2, "is there already", "--replace")
	if n.read(tlscert.CertFile) != first {
		t.Error("the certificate was replaced")
	}
	made := n.run("tls", "--replace", "a.example", "127.0.0.1")
	pair, err := tls.LoadX509KeyPair(filepath.Join(n.dir, tlscert.CertFile), filepath.Join(n.dir, tlscert.KeyFile))
	must(t, err)
	made.says(fmt.Sprintf("%X", sha256.Sum256(pair.Leaf.Raw)))
	wantPrinted(t, "the hosts, and whether it can sign others", fmt.Sprint(pair.Leaf.DNSNames, pair.Leaf.IPAddresses, pair.Leaf.IsCA), "[a.example] [127.0.0.1] false")
	n.run("reload").ok()
	n.wantReply(secret, "/v1/query", "SELECT 7 AS n", 200, `"n":7`)
}
