//go:build cgo

package stream

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/sink"
)

const tenSecondSums = "SELECT k, sum(v) AS total FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY k"

// logbook is a log that a test can read while it is written.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

// onSmallDisk returns a node with one standing query, which it keeps on a disk apart from its streams.
func onSmallDisk(t *testing.T, sql string) (*node, testenv.Disk, *logbook) {
	disk, logged := testenv.SmallDisk(t, 16<<20), &logbook{}
	n := sources(t, 1, "idle = '1h'")[0]
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + outSection)
	n.stop()
	n.Folder, n.Log, n.Memory = stored.Folder(disk.Dir), slog.New(slog.NewTextHandler(logged, nil)), 4<<20
	n.start()
	must(t, n.create("q", sql, sink.Destination{Stream: "out"}))
	return n, disk, logged
}

func TestAStandingQueryGoesOnWhileItsCheckpointsFail(t *testing.T) {
	n, disk, logged := onSmallDisk(t, tenSecondSums)
	free := disk.Fill()
	wantFault(t, n.create("other", tenSecondSums, sink.Destination{Stream: "out"}), fault.Failed, "the disk is full")
	n.publish("s", event(1, "a", 1), event(11, "a", 2))
	n.holds("a,1")
	// By hand, so as not to wait for a routine checkpoint.
	w, _ := n.find("q")
	w.checkDue.Store(true)
	w.wake()
	meshtest.Eventually(t, "the log tells of it", func() bool { return logged.has("goes on with no new checkpoint") })
	n.restart()
	n.publish("s", event(21, "a", 4))
	n.holds("a,1|a,2")
	free()
	if len(n.List()) != 1 || n.restart() == nil {
		t.Errorf("it has no checkpoint though there is room: %+v", n.List())
	}
}

func TestAQueryThatCannotSpillWaitsUntilItsDiskHasRoom(t *testing.T) {
	testenv.Long(t)
	n, disk, _ := onSmallDisk(t, "SELECT 'keys' AS k, count(DISTINCT k) AS total FROM s HAVING total % 30000 = 0")
	free := disk.Fill()
	for chunk := range slices.Chunk(vector.All(30_002), 1000) {
		var events []string
		for _, i := range chunk {
			events = append(events, event(int(i), fmt.Sprint("a key that is rather long ", i), 0))
		}
		n.publish("s", events...)
	}
	meshtest.Eventually(t, "it waits for the disk", func() bool {
		s := n.List()[0]
		return s.State == "waiting" && strings.Contains(s.Problem, "the disk is full")
	})
	free()
	n.holds("keys,30000")
}

func TestANewerFileStartsNothingAndIsLeftAlone(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + outSection)
	must(t, n.create("a", tenSecondSums, sink.Destination{Stream: "out"}))
	meshtest.Eventually(t, "it runs", func() bool { return n.List()[0].State == "running" })
	n.stop()
	const newer = "edged watch 3\nanything"
	n.write("state/watches/q", newer)
	_, err := Start(n.Config)
	if kept, _ := os.ReadFile(n.Folder.Path("watches", "q")); !errors.Is(err, stored.ErrNewer) || string(kept) != newer {
		t.Errorf("got %v, and the file has %q", err, kept)
	}
}
