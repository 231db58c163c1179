//go:build cgo

package main

import (
	"strings"
	"testing"
)

func TestTheDoctorAndTheLogEachSayWhyAnEventWasSkipped(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "a", config: "streams.air.schema = { pm25 = 'DOUBLE' }\n"})[0]
	n.publish("air", `{"pm25": "private"}`).fails(2, "not a number")

	n.daemon.awaitLog(`why="field pm25 does not suit its type"`)
	if log := n.daemon.stderr.String(); strings.Contains(log, "private") || strings.Contains(log, "edged status") {
		t.Errorf("the log quotes the event, or points elsewhere:\n%s", log)
	}
	found := n.run("doctor").stdout
	if !strings.Contains(found, `field pm25 is "private", which is not a number`) || !strings.Contains(found, "→ Mend what its sender publishes") || strings.Contains(found, "daemon's log") {
		t.Errorf("the doctor says:\n%s", found)
	}
}

func TestAStatementThatIsNoSelectGetsAnAnswerThatFits(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "a"})[0]
	n.run("query", "CREATE VIEW v AS SELECT 1").fails(2, "read-only", "no views", "WITH")
	n.run("query", "LOAD httpfs").fails(2, "read-only", "no extensions")
	n.run("query", "DELETE FROM t").fails(2, "read-only", "change its files")
}
