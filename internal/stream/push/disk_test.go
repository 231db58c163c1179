//go:build cgo

package push

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/privacy"
)

func TestReadersMissNothingThatIsStoredAfterAFailedWrite(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	disk := testenv.SmallDisk(t, 16<<20)
	meshes := meshtest.New(t, privacy.Member{Name: "home"}, privacy.Member{Name: "north"})
	home, north := startNode(t, meshes[0]), startNodeIn(t, meshes[1], disk.Dir)
	north.configure()
	eager := request(filter(vAbove(0)), "north")
	durable := eager
	durable.Eager = false
	hasty, careful := []*follower{home.started(eager), north.started(eager)}, []*follower{home.started(durable), north.started(durable)}
	north.publish(at(1, "a", 1))

	// The second event is there to need more of the disk than the log has in hand.
	free, lost := disk.Fill(), ingest.Results{Events: [][]byte{at(2, "lost", 2), at(2, noise(rand.New(rand.NewPCG(1, 1)), 200_000), 0)}}
	if north.writer.Append(t.Context(), lost) == nil && north.writer.Sync(t.Context()) == nil {
		t.Fatal("a full disk has taken the events")
	}
	for _, f := range careful {
		f.until("it hears of the disk", func() bool { return strings.Contains(f.at["north"].Problem, "its disk") })
	}

	free()
	meshtest.Eventually(t, "the stream stores again", func() bool { return len(north.Streams.Problems()) == 0 })
	// These take the offsets of the lost ones.
	north.writer = north.Streams.Get("s").Writer("test")
	north.publish(at(3, "b", 3), at(4, "c", 4), at(5, "d", 5))
	for _, f := range careful {
		f.gives("a1 b3 c4 d5")
		f.hasProblem("north", "")
	}
	for _, f := range hasty {
		f.until("it has the last", func() bool { return strings.HasSuffix(f.rows(), "d5") })
		if got := f.rows(); got != "a1 b3 c4 d5" && got != "a1 lost2 b3 c4 d5" {
			t.Errorf("an eager reader has %s", got)
		}
	}
}
