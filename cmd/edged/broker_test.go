//go:build cgo

package main

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

func TestAKilledNodeLosesNoMessage(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	n := startCluster(t, spec{name: "hall", config: doorStream + "topic = 'door'\n" + broker.Settings()})[0]
	p, err := mqtt.Dial(t.Context(), broker.Broker, "")
	must(t, err)
	defer p.Close()
	// Messages flow from just before each kill to just after it.
	var sent atomic.Int64
	for range 3 {
		var killed atomic.Bool
		var sending sync.WaitGroup
		from := sent.Load()
		sending.Go(func() {
			for !killed.Load() {
				if err := p.Publish(t.Context(), "door", [][]byte{fmt.Appendf(nil, `{"n": %d}`, sent.Add(1))}); err != nil {
					t.Error(err)
					return
				}
			}
		})
		eventually(t, "some are stored", func() bool { return n.answer(fmt.Sprintf("SELECT max(n) > %d FROM door", from+100)) == "true" })
		n.kill()
		killed.Store(true)
		sending.Wait()
		n.start()
	}
	last := sent.Add(1)
	broker.Publish("door", fmt.Sprintf(`{"n": %d}`, last))
	n.awaitAnswer("SELECT max(n) FROM door", fmt.Sprint(last))
	n.wantAnswer("SELECT count(DISTINCT n) FROM door", fmt.Sprint(last))
}

func TestReloadsAddChangeAndRemoveASubscribedStream(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{TLS: true, Password: "open sesame"})
	n := startCluster(t, spec{name: "hall", files: map[string]string{"guess": "guess"}})[0]
	door := doorStream + "topic = 'door/#'\n" + broker.Settings()
	awaitProblem := func(text string) {
		eventually(t, "the status says "+text, func() bool { return strings.Contains(n.run("status").stderr, text) })
	}
	n.reload(strings.Replace(door, broker.PasswordFile, "guess", 1))
	awaitProblem("warning: stream door is not subscribed: the broker at " + broker.URL + " refuses the connection: not authorized")

	n.reload(door)
	eventually(t, "it is subscribed", func() bool { return n.status().StreamProblems == nil })
	broker.Publish("door/front", "ajar", `{"n": 1, "who": "ann", "how": "key"}`)
	n.awaitAnswer("FROM door", "1,ann")
	awaitProblem(`because it is not valid JSON: ajar (topic "door/front")`)

	door = strings.Replace(door, "who =", "how =", 1)
	n.reload(door)
	broker.Publish("door/back", `{"n": 2, "who": "bob", "how": "card"}`)
	n.awaitAnswer("FROM door", "1, 2,card")

	n.reload("")
	n.run("query", "FROM door").fails(2, "door")
	broker.Publish("door/back", `{"n": 3}`)
	n.reload(door)
	n.awaitAnswer("FROM door", "1, 2,card 3,")
}
