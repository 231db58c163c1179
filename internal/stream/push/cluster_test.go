//go:build cgo

package push

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

// sharedEngine serves every node, since it holds nothing of theirs, and is slow to open.
var sharedEngine *engine.Engine

func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "push")
	if err == nil {
		defer os.RemoveAll(scratch)
		sharedEngine, err = engine.Open(engine.Options{Scratch: scratch, Memory: 512e6, Log: slog.New(slog.DiscardHandler)})
	}
	if err != nil {
		panic(err)
	}
	defer sharedEngine.Close()
	m.Run()
}

var quickly = timing{
	heartbeat: heartbeat.Policy{Interval: 200 * time.Millisecond, Timeout: time.Minute},
	check:     20 * time.Millisecond, idle: 50 * time.Millisecond, regroup: 50 * time.Millisecond, linger: time.Minute,
}

// farHome is a cluster in which only the links of the node "home" are slow.
type farHome struct{ *mesh.Mesh }

func (m farHome) Node(name string) (discovery.Node, bool) {
	member, ok := m.Member(name)
	return discovery.Node{Member: member, Alive: m.Conns.Connected(name)}, ok
}

func (farHome) Link(from, to string) discovery.Link {
	if from == "home" || to == "home" {
		return discovery.Link{Rate: 1e5}
	}
	return discovery.Link{Rate: 1e8}
}

// node has the real parts that a hub uses, but for discovery.
type node struct {
	*Hub
	t      testing.TB
	dir    string
	audit  *exchange.Audit
	writer *ingest.Writer
}

func newCluster(t testing.TB, members ...privacy.Member) (nodes []*node) {
	for _, m := range meshtest.New(t, members...) {
		nodes = append(nodes, startNode(t, m))
	}
	return nodes
}

// newPair returns a home, and a source with the stream s.
func newPair(t testing.TB, settings ...string) (home, source *node) {
	c := newCluster(t, privacy.Member{Name: "home"}, privacy.Member{Name: "north"})
	c[1].configure(settings...)
	return c[0], c[1]
}

func startNode(t testing.TB, m *mesh.Mesh) *node { return startNodeIn(t, m, t.TempDir()) }

func startNodeIn(t testing.TB, m *mesh.Mesh, dir string) *node {
	n, log := &node{t: t, dir: dir}, slog.New(slog.DiscardHandler)
	streams := ingest.New(ingest.Options{Dir: filepath.Join(n.dir, "streams"), Log: log, Changed: func() {}})
	n.audit = exchange.NewAudit(n.dir)
	n.Hub = start(Config{Mesh: m, Door: exchange.NewDoor(m, n.audit), Streams: streams, Engine: sharedEngine, Log: log}, quickly, func() topology { return farHome{m} })
	t.Cleanup(func() {
		n.Close()
		streams.Close()
		n.audit.Close()
	})
	return n
}

// restart gives it another hub, as if its daemon had restarted.
func (n *node) restart(t timing) {
	n.Close()
	n.Hub = start(n.Config, t, n.topology)
}

// configure gives it the stream s, of times, keys and values.
func (n *node) configure(settings ...string) {
	n.t.Helper()
	text := "[streams.s]\ntime = 'ts'\nlateness = '0s'\nschema = { ts = 'TIMESTAMP', k = 'VARCHAR', v = 'BIGINT' }\n" + strings.Join(settings, "\n")
	if !strings.Contains(text, "idle") {
		text += "\nidle = '1h'"
	}
	cfg, err := config.Parse(filepath.Join(n.dir, config.FileName), []byte(text))
	must(n.t, err)
	n.Streams.Configure(cfg.Streams, n.Mesh.Self())
	n.writer = n.Streams.Get("s").Writer("test")
}

func at(s int, k string, v int) []byte {
	return fmt.Appendf(nil, `{"ts":%q,"k":%q,"v":%d}`, time.UnixMicro(second(s)).UTC().Format(time.RFC3339), k, v)
}

// publish stores events as one batch, and syncs it.
func (n *node) publish(events ...[]byte) { n.store(ingest.Results{Events: events}) }

func (n *node) store(r ingest.Results) {
	n.t.Helper()
	must(n.t, n.writer.Append(n.t.Context(), r))
	must(n.t, n.writer.Sync(n.t.Context()))
}

// request is for all of a feed's rows at some nodes.
func request(f *plan.Feed, nodes ...string) Request {
	r := Request{Feed: f, Since: plan.Dawn, Timed: !f.EachEvent, Eager: f.EachEvent}
	for _, node := range nodes {
		r.Cursors = append(r.Cursors, Cursor{Node: node})
	}
	return r
}

// follower is a subscription, and what has been taken from it.
type follower struct {
	*Subscription
	t       testing.TB
	feed    *plan.Feed
	ready   signal
	updates []Update
	// total has the sums of their counts, and the last one's error.
	total Update
	at    map[string]Progress
}

func (n *node) follow(r Request) *follower {
	f := &follower{t: n.t, feed: r.Feed, ready: newSignal(), at: map[string]Progress{}}
	f.Subscription = n.Subscribe(r, f.ready.raise)
	return f
}

// started is follow, and waits for each shard's first progress.
func (n *node) started(r Request) *follower {
	n.t.Helper()
	f := n.follow(r)
	f.until("it starts", func() bool { return all(r.Cursors, func(c Cursor) bool { return f.at[c.Node].Log != 0 }) })
	return f
}

func (f *follower) note(u Update) {
	f.updates = append(f.updates, u)
	t := &f.total
	t.Events, t.Late, t.Lost, t.Failed, t.Err = t.Events+u.Events, t.Late+u.Late, t.Lost+u.Lost, t.Failed+u.Failed, u.Err
	t.Failure, t.NewLog = t.Failure+u.Failure, append(t.NewLog, u.NewLog...)
	for _, p := range u.Progress {
		f.at[p.Node] = p
	}
}

// until takes updates until a condition holds. It looks only when it is notified.
func (f *follower) until(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.After(time.Minute); !condition(); {
		if f.total.Err != nil {
			f.t.Fatalf("before %s: %v", what, f.total.Err)
		}
		if u, ok := f.Take(); ok {
			f.note(u)
			continue
		}
		select {
		case <-f.ready:
		case <-deadline:
			f.t.Fatalf("gave up waiting until %s: it has %q at %+v", what, f.rows(), f.at)
		}
	}
}

// reaches takes updates, the idle ones too, until a node's cursor is at an offset.
func (f *follower) reaches(node string, offset int) {
	f.t.Helper()
	meshtest.Eventually(f.t, fmt.Sprint("it reaches ", offset), func() bool {
		for {
			u, ok := f.Take()
			if !ok {
				u, ok = f.Idle()
			}
			if !ok || f.at[node].Next == int64(offset) && u.Rows.Rows == 0 {
				return f.at[node].Next == int64(offset)
			}
			must(f.t, u.Err)
			f.note(u)
		}
	})
}

// rows prints each as its last two columns, after a minus if it is retracted.
func (f *follower) rows() string { return printRows(f.updates...) }

func printRows(updates ...Update) string {
	var rows []string
	for _, u := range updates {
		for row := range u.Rows.Rows {
			last := u.Rows.Columns[len(u.Rows.Columns)-2:]
			v := last[1].Value(row)
			rows = append(rows, fmt.Sprint(map[int64]string{-1: "-"}[u.Rows.Diff[row]], last[0].Texts[row], v.Int+int64(v.Wide.Lo)))
		}
	}
	return strings.Join(rows, " ")
}

func (f *follower) gives(want string) {
	f.t.Helper()
	f.until("it gives "+want, func() bool { return len(f.rows()) >= len(want) })
	if got := f.rows(); got != want {
		f.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (f *follower) hasProblem(node, problem string) {
	f.t.Helper()
	f.until("its problem is "+problem, func() bool { return f.at[node].Problem == problem })
}

func (f *follower) fails(kind fault.Kind, texts ...string) {
	f.t.Helper()
	f.until("it fails", func() bool { return f.total.Err != nil })
	wantFault(f.t, f.total.Err, kind, texts...)
}

func wantFault(t testing.TB, err error, kind fault.Kind, texts ...string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != kind || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(err.Error(), s) }) {
		t.Errorf("got %v\nwant exit code %d and %q", err, kind, texts)
	}
}

// nearAndFar runs a test with the source as its own home, and with another.
func nearAndFar(t *testing.T, test func(t *testing.T, home, north *node), settings ...string) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		north := newCluster(t, privacy.Member{Name: "north"})[0]
		north.configure(settings...)
		test(t, north, north)
	})
	t.Run("remote", func(t *testing.T) {
		home, north := newPair(t, settings...)
		test(t, home, north)
	})
}
