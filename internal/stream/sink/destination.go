package sink

import (
	"fmt"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/privacy"
)

// Destination is where a standing query writes: a stream of its node, or a broker's topic. It is stored.
type Destination struct {
	Stream string
	Broker mqtt.Broker
	Topic  string
	// Level and Allow are the label that the topic is declared to have.
	Level privacy.Level
	Allow privacy.List
}

func (d Destination) String() string {
	if d.Stream != "" {
		return "stream " + d.Stream
	}
	return fmt.Sprintf("topic %s at %s", d.Topic, d.Broker.URL)
}

// Check says what is wrong with it, at a node of some level. It does not connect.
func (d Destination) Check(node privacy.Level) error {
	switch {
	case (d.Stream == "") == (d.Broker.URL == ""):
		return fault.New(fault.Invalid, "a standing query needs one place for its results").Fix("Give --into STREAM, or --mqtt URL and --topic TOPIC.")
	case d.Stream != "" && (d.Broker != mqtt.Broker{} || d.Topic != "" || d.Level != 0 || d.Allow != nil):
		return fault.New(fault.Invalid, "--into takes none of the flags for MQTT").Fix("A stream's label is set in edged.toml.")
	case d.Stream != "":
		return nil
	case !mqtt.IsTopic(d.Topic):
		return fault.New(fault.Invalid, "%.80q is no topic to publish to", d.Topic).Fix("Give --topic one with no + or #.")
	case d.Level < 0 || d.Level > node:
		return fault.New(fault.Invalid, "the topic cannot have level %d, as this node has level %d", d.Level, node).Fix("Give a level from 0 to that.")
	}
	if e := pki.CheckAllow(d.Allow); e != nil {
		return fault.New(fault.Invalid, "the allow list %s", e.Cause).Fix("%s", e.Remedy)
	}
	return d.Broker.Check()
}
