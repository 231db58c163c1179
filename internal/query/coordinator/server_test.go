//go:build cgo

package coordinator_test

import (
	"io"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
)

func TestACoordinatorAtItsLimitOfRemoteQueriesIsPassedOver(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("pi", "full", "free")...)
	pi, full := c.node("pi"), c.node("full")
	full.Remote().Add(coordinator.MaxRemote)
	pi.asker("full").fails("SELECT 1", fault.Unreachable, "full is busy")
	pi.asker("full", "free").gives("SELECT 1", "1")
	full.gives("SELECT 1", "1")

	meshtest.Eventually(t, "those refused are not counted", func() bool { return full.Remote().Load() == coordinator.MaxRemote })
	full.Remote().Add(-1)
	pi.asker("full").gives("SELECT 1", "1")
}

func TestAnAnswerDeclaredTooLargeIsNotAwaited(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("pi", "hub")...)
	hub := c.node("hub").mesh
	hub.Unhandle(protocol.Coordinate)
	hub.Handle(protocol.Coordinate, func(s *mesh.Stream) {
		_ = wire.Write(s, exchange.Parcel[protocol.Reply]{Size: spool.MaxSize + 1, Message: protocol.Reply{Final: true, Rows: &protocol.AnswerHeader{Encoding: engine.Text}}})
		_, _ = io.Copy(io.Discard, s)
	})
	c.node("pi").asker("hub").fails("SELECT 1", fault.Unreachable, "its reply is malformed")
}
