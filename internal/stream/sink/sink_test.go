package sink

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/base/clock/clocktest"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	columns = []catalog.Column{{Name: "n", Type: "BIGINT"}}
	public  = exchange.Provenance{Tables: []string{"air"}}
	secret  = exchange.Provenance{Label: privacy.NewLabel(2, "home", nil), Tables: []string{"air"}}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, fault.OfKind(fault.Refused)) {
		t.Errorf("got %v, want a refusal", err)
	}
}

// node is one of level 2, with the public stream out.
type node struct {
	*Set
	t     testing.TB
	audit *exchange.Audit
}

func newNode(t testing.TB) node {
	self := privacy.Member{Name: "home", Level: 2}
	m, audit, log := meshtest.NewCluster().Meshes(t, self)[0], exchange.NewAudit(t.TempDir()), slog.New(slog.DiscardHandler)
	cfg, err := config.Parse("/edged.toml", []byte("[streams.out]\nlevel = 0\nschema = { n = 'BIGINT' }\n"))
	must(t, err)
	streams := ingest.New(ingest.Options{Dir: t.TempDir(), Clock: clocktest.New().Read, Log: log, Changed: func() {}})
	streams.Configure(cfg.Streams, self)
	set := NewSet(Config{Door: exchange.NewDoor(m, audit), Streams: streams, Mesh: m})
	t.Cleanup(func() { set.Close(); streams.Close(); audit.Close() })
	return node{set, t, audit}
}

func (n node) open(d Destination, id string) Sink {
	s := n.Open(d, id)
	n.t.Cleanup(s.Close)
	must(n.t, s.Admit(columns, public))
	return s
}

// put gives a sink one step, whose progress is its first result's serial.
func (n node) put(s Sink, results ...plan.Result) {
	n.t.Helper()
	must(n.t, s.Put(n.t.Context(), results, public, func() []byte { return fmt.Append(nil, results[0].Serial) }))
}

func result(n int) plan.Result {
	return plan.Result{Row: plan.Row{new(fmt.Sprint(n))}, At: int64(n), Serial: uint64(n)}
}

func grouped(n int, id uint64, revision int64) plan.Result {
	r := result(n)
	r.Group = &plan.Group{ID: id, Revision: revision}
	return r
}

func numbered(from, to int) (results []plan.Result, objects []string) {
	for n := from; n < to; n++ {
		results, objects = append(results, result(n)), append(objects, fmt.Sprintf(`{"n":%d}`, n))
	}
	return results, objects
}

func TestJSONAddsOnlyTheMarksThatARowLacks(t *testing.T) {
	revised := &plan.Group{Revision: 3, Partial: []string{"a", "b"}, Bounds: []plan.Field{{Name: "window_end", Type: "TIMESTAMP", Value: new("noon")}, {Name: "k", Type: "INTEGER", Value: new("4")}}}
	for _, tc := range []struct {
		column string
		result plan.Result
		want   string
	}{
		{"v", plan.Result{Row: plan.Row{new("x")}}, `{"v":"x"}`},
		{"v", plan.Result{Row: plan.Row{nil}, Group: &plan.Group{ID: 1}}, `{"v":null}`},
		{"v", plan.Result{Row: plan.Row{nil}, Group: revised}, `{"v":null,"_revision":3,"_partial":["a","b"]}`},
		{"_partial", plan.Result{Row: plan.Row{new(`["a", "b"]`)}, Group: revised}, `{"_partial":["a","b"],"_revision":3}`},
		{"_revision", plan.Result{Group: revised}, `{"window_end":"noon","k":4,"_revision":3,"_partial":["a","b"],"_retracted":true}`},
	} {
		if got := string(NewJSON([]render.Column{{Name: tc.column}}).Append(nil, tc.result)); got != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}

// screen counts the results that it is shown.
type screen struct {
	Output
	shown int
}

func (s *screen) Results(results []plan.Result) error { s.shown += len(results); return nil }

func TestATerminalGetsOnlyWhatItsTokenMaySee(t *testing.T) {
	n, out := newNode(t), new(screen)
	s := NewTerminal(out, n.Door, n.Door.IssueFor(exchange.Bearer{Token: "low", Level: 1}))
	n.put(s, result(1))
	wantRefusal(t, s.Put(t.Context(), []plan.Result{result(2)}, secret, nil))
	if out.shown != 1 {
		t.Errorf("it was shown %d", out.shown)
	}
}

func TestADestinationIsChecked(t *testing.T) {
	for want, d := range map[string]Destination{
		"needs one place":     {},
		"takes none of":       {Stream: "s", Topic: "t"},
		"is no topic":         {Broker: mqtt.Broker{URL: "tcp://127.0.0.1"}, Topic: "a/#"},
		"cannot have level 3": {Broker: mqtt.Broker{URL: "tcp://127.0.0.1"}, Topic: "a", Level: 3},
	} {
		if err := d.Check(2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
