package ingest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

func TestStreamsThatShareASessionKeepOnlyTheirOwnMessages(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{Config: "use_username_as_clientid true"})
	broker.Username = "shared"
	public, restricted := start(t, subscribed(broker, "open/+")), start(t, subscribed(broker, "ward/#"))
	public.Close()
	restricted.Close()

	broker.Username = "sender"
	secrets, secretValues := numbered(100, 150)
	broker.Publish("ward/patient4711", secrets...)
	broker.Publish("open/a", `{"n": 1}`)
	broker.Username = "shared"
	public.restart(subscribed(broker, "open/+"))
	public.awaitValues("1")
	holds(t, public.Problems(), "stream s shares its session at the broker")

	// They were not acknowledged, so their own stream still gets them.
	restricted.restart(subscribed(broker, "ward/#"))
	restricted.awaitValues(secretValues)
	public.Close()
	if said := fmt.Sprint(public.Problems(), &public.logged); strings.Contains(said, "4711") {
		t.Errorf("it quotes the other's topic: %s", said)
	}
}
