package mqtt_test

import (
	"testing"

	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

func TestMessagesThatNoClientComesForDoNotStayInTheSession(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	connect(t, subscription(broker, "old")).leave()

	s := connect(t, subscription(broker, "new"))
	broker.Publish("old", "stray")
	broker.Publish("new", "own")
	s.store("own")
	s.leave()

	s = connect(t, subscription(broker, "old"))
	broker.Publish("old", "later")
	s.store("later")
}
