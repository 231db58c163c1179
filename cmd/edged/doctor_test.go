//go:build cgo

package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/cli/tlscert"
	"github.com/edged/edged/internal/config"
)

type finding struct{ Check, Result, Finding, Remedy string }

// wantDoctor expects a finding like each of those wanted, whose texts are parts of the real ones.
func (n *node) wantDoctor(wanted ...finding) {
	n.t.Helper()
	r := n.run("doctor", "--format", "json")
	var got []finding
	if err := json.Unmarshal([]byte(r.stdout), &got); err != nil {
		n.t.Fatalf("%v\n%s", err, r.stderr)
	}
	code := 0
	for _, f := range got {
		if (f.Result == "ok") != (f.Remedy == "") {
			n.t.Errorf("a remedy is missing or to spare in %+v", f)
		}
		if f.Result == "failed" {
			code = 1
		}
	}
	if r.code != code {
		n.t.Errorf("exit code %d for\n%s", r.code, r.stdout)
	}
	for _, w := range wanted {
		if !slices.ContainsFunc(got, func(f finding) bool {
			return f.Check == w.Check && f.Result == w.Result && strings.Contains(f.Finding, w.Finding) && strings.Contains(f.Remedy, w.Remedy)
		}) {
			n.t.Errorf("no %+v in\n%s", w, r.stdout)
		}
	}
}

// listing has each file's name, size and time.
func listing(t *testing.T, dir string) (text string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			text += fmt.Sprintln(path, info.Size(), info.Mode(), info.ModTime())
		}
		return err
	}))
	return text
}

func TestDoctorWithAndWithoutTheDaemon(t *testing.T) {
	t.Parallel()
	const tables = "tables.good.path = 'good/*.csv'\ntables.gone.path = 'gone.csv'\ntables.torn.path = 'torn.parquet'\ntables.odd.path = 'odd.csv'\ncommands.ocr.run = ['no-such-program']\n"
	files := map[string]string{
		"good/1.csv": "k\n1\n", "good/2.csv": "k\n2\n", "good/~$2.csv": "a lock", "torn.parquet": "PAR1",
		"odd.csv": "v\n" + strings.Repeat("1\n", 50) + "(4.5)\n",
	}
	nodes := startCluster(t, spec{name: "a", config: tables, files: files}, spec{name: "b"})
	a, b := nodes[0], nodes[1]
	ofFiles := []finding{
		{"tables", "ok", "table good loads, from 2 files of 8 B", ""},
		{"tables", "failed", "no file with data", "Check the path"},
		{"tables", "failed", "table torn is unavailable", ""},
		{"tables", "warning", "line 52", ""},
		{"config", "failed", "the command ocr cannot run", "Install"},
	}
	a.wantDoctor(append(ofFiles,
		finding{"daemon", "ok", "ready", ""}, finding{"ports", "ok", a.status().Listen, ""},
		finding{"peers", "ok", "b is reached directly", ""}, finding{"clock", "ok", "1 other node", ""})...)

	a.configure(tables + "tables.good.allow = []\n")
	a.wantDoctor(finding{"config", "warning", "still has the old one", "edged reload"}, finding{"tables", "ok", "rows were not checked", ""})

	a.stop()
	b.awaitPeer("a", false)
	b.wantDoctor(finding{"peers", "warning", "a is down", ""})
	before := listing(t, a.dir)
	a.wantDoctor(append(ofFiles, finding{"daemon", "warning", "not running", "edged run"}, finding{"peers", "ok", "the port of b is open", ""})...)
	if after := listing(t, a.dir); after != before {
		t.Errorf("the folder was\n%s\nand is\n%s", before, after)
	}
}

func TestDoctorFindsWhyANodeWillNotStart(t *testing.T) {
	t.Parallel()
	n := newNode(t, spec{name: "a", files: map[string]string{"t.csv": "k\n1\n"}})
	n.wantDoctor(finding{"state", "failed", "holds no member", "edged init"})
	n.run("init", "--name", "a").ok()
	if got := n.run("doctor").ok(); !strings.Contains(got, "→ Start it with `edged run`") {
		t.Errorf("the table is\n%s", got)
	}
	for text, want := range map[string]string{
		"peer = []":                             "line 3: peer is an unknown key",
		"[tables.t]\npath = 't.csv'\nlevel = 2": "above this node's level",
		"[tables.t]\npath = 't.csv'\ncolumns.k.type = 'WORD'": "line 5",
		"[tables.t]\npath = 't.csv'\ncolumns.kk.allow = []":   "kk",
	} {
		n.configure(text)
		n.wantDoctor(finding{"config", "failed", want, ""})
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	n.write(config.FileName, "mdns = false\nmemory_limit = '1000TB'\nlisten = '"+taken.Addr().String()+"'")
	must(t, os.Truncate(filepath.Join(n.dir, "state", "cluster-key"), 25))
	n.wantDoctor(finding{"ports", "failed", "another program", "ss -tulpn"}, finding{"memory", "warning", "memory_limit", "Remove"},
		finding{"state", "failed", "cluster-key is damaged", ""})
}

func TestDoctorChecksTheStateOfStandingQueries(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "a", config: airStream + totalsStream})[0]
	n.run("watch create", "totals", tenSeconds+" GROUP BY ALL", "--into", "totals").ok()
	n.feed(reading(1, "a", 1), reading(11, "a", 2))
	n.awaitAnswer("FROM totals", "0,1.0")
	n.restart()
	sound := finding{"state", "ok", "holds the member a", ""}
	n.wantDoctor(sound)
	n.stop()
	before := listing(t, n.dir)
	n.wantDoctor(sound)
	if after := listing(t, n.dir); after != before {
		t.Errorf("the folder was\n%s\nand is\n%s", before, after)
	}

	path := filepath.Join(n.dir, "state", "watches.db")
	must(t, os.Truncate(path, 100))
	n.wantDoctor(finding{"state", "failed", "watches.db is damaged", "remove the file"})
	n.run("run").fails(1, "watches.db is damaged")

	// Without it, a query goes by its sources' logs and by what its stream has.
	must(t, os.Remove(path))
	n.start()
	n.feed(reading(21, "a", 0))
	eventually(t, "the window has closed", func() bool { return n.answer("FROM totals") != "0,1.0" })
	n.wantAnswer("FROM totals", "0,1.0 10,2.0")
}

// certify gives the node a certificate that expires after so long.
func (n *node) certify(left time.Duration) {
	cert, key, err := tlscert.SelfSigned("a", []string{"127.0.0.1"}, time.Now().AddDate(-tlscert.Years, 0, 0).Add(left))
	must(n.t, err)
	n.write(tlscert.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	n.write(tlscert.KeyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestDoctorChecksTheListeners(t *testing.T) {
	t.Parallel()
	const pair, day = "tls_cert = 'edged.crt'\ntls_key = 'edged.key'\n", 24 * time.Hour
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	at := taken.Addr().String()
	n := newNode(t, spec{name: "a", config: pair + httpListener + "pg_listen = '" + at + "'"})
	n.run("init", "--name", "a").ok()
	n.wantDoctor(finding{"listeners", "ok", "is free, for http_listen", ""}, finding{"listeners", "failed", "another program", "another port in pg_listen"},
		finding{"certificate", "failed", "no such file", "edged tls"})

	n.configure(fmt.Sprintf("%shttp_listen = %q\npg_listen = %[2]q", pair, at))
	n.certify(10 * day)
	n.wantDoctor(finding{"listeners", "failed", "pg_listen and http_listen both have", ""}, finding{"certificate", "warning", "expires on", "edged tls --replace"})

	n.configure(pair + httpListener)
	n.certify(-10 * day)
	n.start()
	n.wantDoctor(finding{"listeners", "ok", "the daemon has " + n.status().HTTPListen, ""}, finding{"certificate", "failed", "expired on", "edged reload"})
	n.run("tls", "--replace", "127.0.0.1").ok()
	n.wantDoctor(finding{"certificate", "failed", "the daemon still shows", "edged reload"})
	n.run("reload").ok()
	n.wantDoctor(finding{"certificate", "ok", "valid until", ""})
}

func TestDoctorOfAUser(t *testing.T) {
	t.Parallel()
	a, ana := startCluster(t, spec{name: "a"})[0], newNode(t, spec{name: "ana"})
	ana.run("join", a.invite(spec{name: "ana"}, "--user")).ok()
	ana.wantDoctor(finding{"state", "ok", "ana", ""}, finding{"peers", "ok", "the port of a is open", ""})
}
