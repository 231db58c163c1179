//go:build cgo

package main

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edged/edged/agent"
	"github.com/edged/edged/internal/base/seam"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/testenv"
)

// fixtures has nodes' folders as earlier builds left them. None may ever change.
const fixtures = "testdata/fixtures"

// unplugged drops what is sent, since a fixture's addresses may be anyone's by now.
type unplugged struct{ net.PacketConn }

func (unplugged) WriteTo(p []byte, _ net.Addr) (int, error) { return len(p), nil }

// copyOf returns a node in a copy of a fixture, which is also the test's working folder.
func copyOf(t *testing.T, fixture string) *node {
	n := &node{t: t, name: "hub", dir: t.TempDir()}
	must(t, os.CopyFS(n.dir, os.DirFS(fixture)))
	t.Chdir(n.dir)
	return n
}

// startUnplugged runs the node in this process until the test ends.
func (n *node) startUnplugged() error {
	ctx := seam.WithPackets(n.t.Context(), func(string, *net.UDPAddr) (net.PacketConn, error) {
		conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
		return unplugged{conn}, err
	})
	running, err := agent.Start(ctx, n.dir, agent.Options{Log: slog.New(slog.NewTextHandler(n.t.Output(), nil))})
	if err == nil {
		n.t.Cleanup(func() { must(n.t, running.Close()) })
	}
	return err
}

// since returns the text if a fixture's number is at least first.
func since(first, number int, text string) string {
	if number < first {
		return ""
	}
	return text
}

func wantPrinted[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v\nwant %s", what, got, want)
	}
}

func TestEveryFixtureOpensWhole(t *testing.T) {
	testenv.Long(t)
	all, err := os.ReadDir(fixtures)
	must(t, err)
	for _, fixture := range all {
		t.Run(fixture.Name(), func(t *testing.T) {
			n := copyOf(t, filepath.Join(fixtures, fixture.Name()))
			// Each has all that those before it have.
			number, err := strconv.Atoi(fixture.Name())
			must(t, err)
			wantFixtureFiles(t, state.Folder(n.dir))
			n.write(config.FileName, httpListener+n.read(config.FileName))
			must(t, n.startUnplugged())
			wantFixtureMembers(t, n)
			wantFixtureData(t, n, number)
			wantFixtureWork(t, n, number)
			if number >= 2 {
				wantFixtureToken(t, n, number)
			}
			if number >= 4 {
				wantFixtureMemory(n)
			}
			if number >= 3 {
				wantFixtureLabels(t, n)
				wantFixtureWindows(n)
			}
			if number >= 5 {
				wantFixtureRevisions(n)
				wantFixtureCount(n)
			}
		})
	}
}

// wantFixtureFiles reads what no command shows.
func wantFixtureFiles(t *testing.T, folder state.Folder) {
	ledger, err := folder.LedgerFile().Load()
	must(t, err)
	var invited []string
	for _, v := range ledger.Invitations {
		invited = append(invited, fmt.Sprint(v.Terms.Member.Name, " ", v.Certificate != nil, " ", v.Expires.Sub(v.Made)))
	}
	wantPrinted(t, "the invitations, and whether they are spent", invited, "[lab true 24h0m0s van true 24h0m0s ana true 24h0m0s late false 24h0m0s]")
	peers, err := folder.PeersFile().Load()
	must(t, err)
	if len(peers) != 1 || len(peers[0].Addrs) != 1 || !strings.HasPrefix(peers[0].Addrs[0], "127.0.0.1:") {
		t.Errorf("the peers are %v", peers)
	}
	if folder.PortFile().Load() == 0 || len(folder.CheckedFile().Load()) == 0 {
		t.Errorf("the port is %d, and the checked labels are %q", folder.PortFile().Load(), folder.CheckedFile().Load())
	}
}

func wantFixtureMembers(t *testing.T, n *node) {
	type member struct {
		Name, Kind, State string
		Level             int
		Tags              []string
	}
	wantPrinted(t, "the members", rows[member](n.run("member list", "--format", "json")),
		"[{ana user active 1 []} {hub node active 2 [roof]} {lab node active 1 [wet]} {van node revoked 0 []}]")
	n.run("invite", "--name", "van").fails(2, "retired")
	token, err := pki.ParseToken(n.invite(spec{name: "new"}))
	must(t, err)
	identity, err := state.Folder(n.dir).IdentityFile().Load()
	must(t, err)
	if token.Cluster != identity.Certificate.Cluster() {
		t.Error("the cluster key is not the one that signed the node's certificate")
	}
}

type shardListed struct {
	Name, Kind, Node string
	Level            int
}

func (n *node) shardsOf(tables ...string) []shardListed {
	n.t.Helper()
	all := rows[shardListed](n.run("tables", "--format", "json"))
	return slices.DeleteFunc(all, func(s shardListed) bool { return !slices.Contains(tables, s.Name) })
}

func wantFixtureData(t *testing.T, n *node, number int) {
	wantPrinted(t, "the tables", n.shardsOf("air", "sums", "t"), "[{air stream hub 2} {sums stream hub 2} {t table hub 0} {t table lab 0}]")
	n.run("query", "FROM t").fails(4, "lab")
	n.wantAnswer("SELECT second(ts), station, pm25 FROM air", "1,n,1.0 2,n,2.0 1,n,4.0")
	type entry struct {
		To, Requester string
		Level, Rows   int
		Allowed       bool
		Tables        []string
	}
	audit := n.run("audit", "--format", "json")
	wantPrinted(t, "the audit log", rows[entry](audit), "["+since(4, number, "{lab lab 0 2 true [visits]} ")+"{lab lab 1 2 true [t]}]")
	wantPrinted(t, "the warnings", audit.stderr+n.run("status").stderr, "")
}

func wantFixtureWork(t *testing.T, n *node, number int) {
	// The window that was open has its event, and the one that had closed does not come again.
	n.feed(reading(62, "n", 8), reading(121, "n", 0))
	eventually(t, "the window has closed", func() bool { return n.answer("FROM sums") != "n,3.0" })
	n.wantAnswer("FROM sums", "n,3.0 n,12.0")

	if last := n.lastJob(); last.State != "failed" || last.Done != 1 || last.Units != 2 {
		t.Errorf("the job is %+v", last)
	}
	n.write("go", "")
	n.doTask("resume").ok()
	wantPrinted(t, "the outputs", []string{n.read("out/a.out"), n.read("out/b.out")}, "[FIRST SECOND]")
	// A journal that has its inputs' stamps takes a copied input for a changed one.
	wantPrinted(t, "the units that ran", slices.Sorted(strings.FieldsSeq(n.read("ran"))), "[a "+since(4, number, "a ")+"b]")
}

func wantFixtureToken(t *testing.T, n *node, number int) {
	wantPrinted(t, "the tokens", n.tokens(), "[{grafana 1 true}"+since(4, number, " {sensor 0 false}")+"]")
	secret := n.read("grafana.token")
	n.wantReply(secret, "/v1/query?format=csv", "SELECT sum(k) AS s FROM t WHERE _node = 'hub'", 200, "s\n3\n")
	n.wantReply(secret, "/v1/query", "FROM air", 403, "has level 1, below 2")
	n.wantReply(secret, "/v1/streams/air", reading(122, "n", 0), 403, "read-only")
}

func wantFixtureLabels(t *testing.T, n *node) {
	wantPrinted(t, "the tables", n.shardsOf("samples", "visits"), "[{samples table lab 1} {visits table hub 0}]")
	n.run("query", "FROM samples").fails(4, "lab")
	n.wantAnswer("SELECT sum(cost) FROM visits", "460")

	secret := n.read("grafana.token")
	n.wantReply(secret, "/v1/query?format=csv", "SELECT count(*) AS n FROM visits WHERE ward = 'south'", 200, "n\n12\n")
	n.wantReply(secret, "/v1/query", "SELECT diagnosis, cost FROM visits", 403, "has level 1, below 2")
	n.wantReply(secret, "/v1/query?format=csv", "SELECT diagnosis, count(*), avg(cost) FROM visits GROUP BY ALL ORDER BY 1", 200, "\nflu,10,10.0\ngout,12,30.0\n")
}

// wantFixtureMemory changes a table, to see that the node remembers its columns and its release.
func wantFixtureMemory(n *node) {
	visits, secret := n.read("visits.csv"), n.read("grafana.token")
	n.write("visits.csv", strings.ReplaceAll(strings.Replace(visits, "flu,10", "flu,99", 1), "\n", ",note\n"))
	n.wantReply(secret, "/v1/query?format=csv", "SELECT diagnosis, avg(cost) FROM visits GROUP BY ALL ORDER BY 1", 200, "\nflu,10.0\ngout,30.0\n")
	n.wantReply(secret, "/v1/query", "SELECT note FROM visits", 403, "has level 1, below 2")
	n.write("visits.csv", visits)
	n.wantReply(n.read("sensor.token"), "/v1/query", "SELECT 1", 403, "publish")
}

const fixtureResults = "SELECT query, string_agg(total, '+' ORDER BY total) FROM results GROUP BY ALL ORDER BY ALL"

// wantFixtureWindows follows [wantFixtureWork], which has added the readings 8 and 0 to 1, 2 and 4.
func wantFixtureWindows(n *node) {
	const want = "median,3.0 rows,1.0+3.0+7.0+14.0 session,3.0+12.0 sliding,3.0+15.0 unbounded,1.0+3.0+7.0+15.0"
	eventually(n.t, "the windows have closed", func() bool { return len(n.answer(fixtureResults)) >= len(want) })
	n.wantAnswer(fixtureResults, want)
}

const fixturePeaks = "FROM peaks ORDER BY ALL"

func gust(second, speed int) string {
	return fmt.Sprintf(`{"ts":"2020-01-01T00:%02d:%02dZ","speed":%d,"bearing":90}`+"\n", second/60, second%60, speed)
}

// wantFixtureRevisions reads a sealed segment, and has a window that was revised once revised again.
func wantFixtureRevisions(n *node) {
	n.wantAnswer("SELECT speed, bearing FROM gusts ORDER BY ts", "5.0, 7.0,90 1.0,")
	n.wantAnswer(fixturePeaks, "final,5.0 revising,7.0")
	n.publish("gusts", gust(3, 9)+gust(121, 0)).ok()
	n.awaitAnswer(fixturePeaks, "final,1.0 final,5.0 revising,1.0 revising,9.0")
	n.awaitListed("revising", "has revised twice", func(w watchListed) bool { return w.Revisions == 2 })
}

// wantFixtureCount adds to a running count of three events, whose log is gone.
func wantFixtureCount(n *node) {
	n.wantAnswer("SELECT count(*) FROM ticks", "0")
	n.publish("ticks", reading(4, "", 0)+"\n"+reading(5, "", 0)).ok()
	n.awaitAnswer("SELECT max(n) FROM counts", "4")
	n.wantAnswer("FROM counts WHERE n > 0", "1 2 3 4")
}

// newerThan returns a file of a fixture as it would be with a version that this build does not know.
func newerThan(name, text string) string {
	if !strings.HasSuffix(name, ".zst") {
		return strings.NewReplacer("watch 1\n", "watch 3\n", " 1\n", " 2\n", `{"v":1,`, `{"v":2,`).Replace(text)
	}
	data := []byte(text)
	end := 4 + binary.LittleEndian.Uint32(data[4:])
	data[8] = 3
	binary.LittleEndian.PutUint32(data[end:], crc32.Checksum(data[:end], crc32.MakeTable(crc32.Castagnoli)))
	return string(data)
}

// makeNewer gives a file a newer format, which it must still have when the test ends.
func (n *node) makeNewer(pattern string) (wantNamed func(said string)) {
	found, err := filepath.Glob(filepath.Join("state", pattern))
	must(n.t, err)
	name := found[0]
	newer := newerThan(name, n.read(name))
	n.write(name, newer)
	n.t.Cleanup(func() {
		if n.read(name) != newer {
			n.t.Errorf("%s has changed", name)
		}
	})
	return func(said string) {
		if !strings.Contains(said, name) || !strings.Contains(said, "from a newer edged") {
			n.t.Errorf("of %s it says %s", name, said)
		}
	}
}

func TestANewerFormatIsNamedAndLeftAlone(t *testing.T) {
	testenv.Long(t)
	fixture := filepath.Join(fixtures, "2")
	for _, name := range []string{"identity", "cluster-key", "ledger", "roster", "peers", "adverts/lab", "watches/totals"} {
		t.Run(name, func(t *testing.T) {
			n := copyOf(t, fixture)
			wantNamed := n.makeNewer(name)
			wantNamed(fmt.Sprint(n.startUnplugged()))
		})
	}
	// The node starts without these.
	n := copyOf(t, fixture)
	audit, job, stream := n.makeNewer("audit.jsonl"), n.makeNewer("jobs/*/job.json"), n.makeNewer("streams/air/*")
	tokens := n.makeNewer("tokens")
	must(t, n.startUnplugged())
	audit(n.run("audit").stderr)
	job(n.run("task list").stderr)
	stream(n.run("status").stderr)
	tokens(n.run("token list").stderr)
}
