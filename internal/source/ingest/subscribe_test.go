package ingest

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

func subscribed(broker *mqtttest.Server, topic string) string {
	return fmt.Sprintf("%stopic = %q\n%s", counter, topic, broker.Settings())
}

func (n *node) eventually(what string, state func() string, holds func(string) bool) {
	n.t.Helper()
	for tick, deadline := time.Tick(5*time.Millisecond), time.Now().Add(time.Minute); !holds(state()); <-tick {
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting for %.300q, with %.300q", what, state())
		}
	}
}

func (n *node) awaitValues(want string) {
	n.t.Helper()
	n.eventually(want, n.values, func(got string) bool { return len(got) >= len(want) })
	same(n.t, n.values(), want)
}

// awaitProblem waits for one with the text, or for none if that is empty.
func (n *node) awaitProblem(text string) {
	n.t.Helper()
	n.eventually(text, func() string { return strings.Join(n.Problems(), "\n") }, func(got string) bool { return got == text || text != "" && strings.Contains(got, text) })
}

func TestBadMessagesAreCountedAndTheStreamGoesOn(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{TLS: true, Password: "open sesame"})
	settings := strings.Replace(subscribed(broker, "site/+/air"), " }", ", from = 'TEXT' }", 1) + "topic_column = 'from'"
	n := start(t, settings)
	broker.Publish("site/a/air", "{\n  \"n\": 1\n}", "", "offline", strings.Repeat("x", 2<<20), `{"n": 1.5}`)
	broker.Publish("site/a/water", `{"n": 2}`)
	broker.Publish("site/b/air", "\ufeff {\"n\":\r\n3}\r\n")
	n.awaitValues(`1,"site/a/air" 3,"site/b/air"`)
	holds(t, n.Problems(), "has rejected 3 events")
	holds(t, n.Problems(), `field n is 1.5, which is not a whole number (topic "site/a/air")`)

	// The bad ones were acknowledged too.
	n.restart(settings)
	broker.Publish("site/c/air", `{"n": 4}`)
	n.awaitValues(`1,"site/a/air" 3,"site/b/air" 4,"site/c/air"`)
	same(t, len(n.Problems()), 0)
}

func TestAWrongPasswordIsShownAndMendedWithNoReload(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{Password: "right"})
	must(t, os.WriteFile(broker.PasswordFile, []byte("hunter2"), 0o600))
	n := start(t, subscribed(broker, "a"))
	n.awaitProblem("stream s is not subscribed: the broker at " + broker.URL + " refuses the connection: not authorized. Check the user name and the password")
	must(t, os.WriteFile(broker.PasswordFile, []byte("right"), 0o600))
	n.awaitProblem("")
	broker.Publish("a", `{"n": 1}`)
	n.awaitValues("1")
	n.Close()
	if strings.Count(n.logged.String(), "not subscribed") != 1 || strings.Contains(n.logged.String(), "hunter2") {
		t.Errorf("want one warning, with no password:\n%s", &n.logged)
	}
}

func TestABrokerThatIsDownAtTheStartAndRestarts(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	broker.Stop()
	n := start(t, subscribed(broker, "a"))
	n.awaitProblem("cannot reach the broker")
	if p, _ := n.await(Wait{}); !strings.Contains(p.Stalled, "its broker") || strings.Contains(p.Stalled, "127.") {
		t.Errorf("a reader is told %q", p.Stalled)
	}
	n.store(`{"n": 0}`)
	broker.Restart()
	n.awaitProblem("")

	// Killed before it has saved anything, the broker forgets the subscription.
	broker.Kill()
	n.awaitProblem("is not subscribed")
	broker.Restart()
	n.awaitProblem("")

	// Stopped, it keeps what comes before the node is back.
	broker.Restart()
	events, _ := numbered(1, 500)
	broker.Publish("a", events...)
	_, values := numbered(0, 500)
	n.awaitValues(values)
}

func TestCleanStopsInMidFlowLoseNothingAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const rounds, each = 5, 1000
	broker := mqtttest.Start(t, mqtttest.Options{})
	n := start(t, subscribed(broker, "a"))
	events, values := numbered(0, rounds*each)
	for i := range rounds {
		// The next start meets a backlog, and is stopped in the midst of it.
		n.Close()
		broker.Publish("a", events[i*each:(i+1)*each]...)
		n.restart(subscribed(broker, "a"))
	}
	n.awaitValues(values)
}

func TestTheBrokerKeepsWhatTheDiskWouldNotTake(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	n := start(t, subscribed(broker, "a"))
	mend := n.breakDisk()
	// A new schema needs a new segment.
	n.reload(strings.Replace(subscribed(broker, "a"), "BIGINT", "INT", 1))
	events, values := numbered(0, 100)
	broker.Publish("a", events...)
	n.awaitProblem("cannot store events")
	mend()
	n.awaitProblem("")
	n.awaitValues(values)
}

func TestAReloadMovesTheSubscription(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	n := start(t, subscribed(broker, "a"))
	broker.Publish("a", `{"n": 1}`)
	n.awaitValues("1")
	n.reload(subscribed(broker, "b"))
	broker.Publish("a", `{"n": 2}`)
	broker.Publish("b", `{"n": 3}`)
	n.awaitValues("1 3")
	broker.Stop()
	n.awaitProblem("is not subscribed")
	n.reload(counter)
	same(t, len(n.Problems()), 0)
}
