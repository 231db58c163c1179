package sink

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/source/mqtt/mqtttest"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

func wantPayloads(t *testing.T, in *mqtttest.Inbox, want ...string) {
	t.Helper()
	meshtest.Eventually(t, "the messages come", func() bool { return len(in.Payloads()) >= len(want) })
	if got := in.Payloads(); !slices.Equal(got, want) {
		t.Errorf("got %.200q, want %.200q", got, want)
	}
}

func TestQueriesShareAConnectionAndKeepTheirOrder(t *testing.T) {
	n, broker := newNode(t), mqtttest.Start(t, mqtttest.Options{})
	inboxes := []*mqtttest.Inbox{broker.Subscribe("0"), broker.Subscribe("1")}
	before := runtime.NumGoroutine()
	var sinks []Sink
	for i := range 1000 {
		sinks = append(sinks, n.open(Destination{Broker: broker.Broker, Topic: fmt.Sprint(i)}, fmt.Sprint("q", i)))
	}
	results, objects := numbered(0, 600)
	for step := range slices.Chunk(results, 200) {
		n.put(sinks[0], step...)
		n.put(sinks[1], step...)
	}
	for _, in := range inboxes {
		wantPayloads(t, in, objects...)
	}
	if more := runtime.NumGoroutine() - before; more > 10 || len(n.brokers) != 1 {
		t.Errorf("they take %d goroutines and %d connections", more, len(n.brokers))
	}
	for _, s := range sinks {
		must(t, s.Sync(t.Context()))
		s.Close()
	}
	if len(n.brokers) != 0 {
		t.Error("the connection outlives its queries")
	}
}

func TestAResultThatIsTooLargeIsPassed(t *testing.T) {
	for _, limit := range []string{"max_packet_size 500", "message_size_limit 500"} {
		n, broker := newNode(t), mqtttest.Start(t, mqtttest.Options{Config: limit})
		in, s := broker.Subscribe("t"), n.open(Destination{Broker: broker.Broker, Topic: "t"}, "q")
		n.put(s, result(1), plan.Result{Row: plan.Row{new(strings.Repeat("9", 600))}}, grouped(2, 1, 1))
		must(t, s.Sync(t.Context()))
		wantPayloads(t, in, `{"n":1}`, `{"n":2,"_revision":1,"_partial":[]}`)
		if got := s.Trouble(); got.Passed != 1 || got.Stalled != "" || !strings.Contains(got.Why, "at most 500 bytes") && !strings.Contains(got.Why, "too large") {
			t.Errorf("%s: got %+v", limit, got)
		}
	}
}

func TestResultsWaitForTheBrokerButNotPastTheirLabel(t *testing.T) {
	n, broker := newNode(t), mqtttest.Start(t, mqtttest.Options{})
	in, to := broker.Subscribe("t"), Destination{Broker: broker.Broker, Topic: "t"}
	broker.Stop()
	tightened, kept := n.open(to, "a"), n.open(to, "b")
	n.put(tightened, result(1))
	n.put(kept, result(2))
	meshtest.Eventually(t, "it says why it waits", func() bool { return strings.Contains(kept.Trouble().Stalled, "cannot reach the broker") })
	wantRefusal(t, tightened.Admit(columns, secret))
	broker.Restart()
	must(t, kept.Sync(t.Context()))
	wantRefusal(t, tightened.Sync(t.Context()))
	wantPayloads(t, in, `{"n":2}`)
}

func TestLabelledResultsAreRecorded(t *testing.T) {
	n, broker := newNode(t), mqtttest.Start(t, mqtttest.Options{})
	for level := range privacy.Level(3) {
		err := n.open(Destination{Broker: broker.Broker, Topic: "t", Level: level}, "q").Put(t.Context(), []plan.Result{result(1)}, secret, nil)
		if (err == nil) != (level == 2) {
			t.Errorf("a topic of level %d gives %v", level, err)
		}
	}
	entries, _, err := n.audit.Entries()
	must(t, err)
	if len(entries) != 3 || entries[1].Allowed || !entries[2].Allowed || entries[2].Rows != 1 || entries[2].Bytes != int64(len(`{"n":1}`)) {
		t.Errorf("the log has %+v", entries)
	}
}

func BenchmarkTopic(b *testing.B) {
	n, broker := newNode(b), mqtttest.Start(b, mqtttest.Options{Config: "set_tcp_nodelay true"})
	s := n.open(Destination{Broker: broker.Broker, Topic: "t"}, "q")
	for _, size := range []int{1, 1000} {
		results, _ := numbered(0, size)
		b.Run(fmt.Sprint("acknowledged/step=", size), func(b *testing.B) {
			for i := 0; i < b.N; i += size {
				must(b, s.Put(b.Context(), results, public, nil))
				must(b, s.Sync(b.Context()))
			}
		})
	}
}
