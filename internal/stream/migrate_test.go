//go:build cgo

package stream

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
)

// version1 has standing queries of every shape as an earlier build stored them, and that build's results. See make.py there.
const version1 = "migrate/testdata"

func readVersion1(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(version1, name))
	must(t, err)
	return string(data)
}

// logBuffer keeps what a node logs.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// upgraded returns a stopped node with the queries' files of one folder, and the logs of some streams.
func upgraded(t *testing.T, watches string, streams ...string) (*node, *logBuffer) {
	n, log := newCluster(t, plain("hub")...)[0], &logBuffer{}
	n.stop()
	n.Log = slog.New(slog.NewTextHandler(log, nil))
	must(t, os.CopyFS(n.Folder.Path("watches"), os.DirFS(filepath.Join(version1, watches))))
	for _, name := range streams {
		must(t, os.CopyFS(n.Folder.Path("streams", name), os.DirFS(filepath.Join(version1, "streams", name))))
	}
	n.write("towns.csv", readVersion1(t, "towns.csv"))
	n.write("results.csv", readVersion1(t, "results.csv"))
	n.configure(readVersion1(t, "edged.toml") + "[tables.results]\npath = 'results.csv'\n")
	return n, log
}

// awaitEvents waits until every standing query has read so many, and has been migrated.
func (n *node) awaitEvents(count int64) {
	n.t.Helper()
	var waiting Status
	defer func() {
		if n.t.Failed() {
			n.t.Logf("%+v", waiting)
		}
	}()
	meshtest.Eventually(n.t, "the queries have read on", func() bool {
		return !slices.ContainsFunc(n.List(), func(s Status) bool {
			waiting = s
			return s.Events < count || s.State != "running"
		})
	})
}

// differences lists the rows that are only in the stream out, or only in the earlier build's results.
func (n *node) differences(where string) string {
	list := "q, w::TIMESTAMP, k"
	for _, column := range []string{"a", "b", "c", "e", "a_error", "b_error"} {
		list += fmt.Sprintf(", round(%s::DOUBLE, 9) + 0", column)
	}
	got, want := fmt.Sprintf("SELECT %s FROM out WHERE %s", list, where), fmt.Sprintf("SELECT %s FROM results WHERE %s", list, where)
	return n.ask(fmt.Sprintf("SELECT 'extra', * FROM (%s EXCEPT ALL %s) UNION ALL SELECT 'missing', * FROM (%[2]s EXCEPT ALL %[1]s) ORDER BY 2, 3, 4, 5", got, want))
}

func (n *node) awaitResults(where string) {
	n.t.Helper()
	var differences string
	defer func() {
		if differences != "" {
			n.t.Log(strings.ReplaceAll(differences, "|", "\n"))
		}
	}()
	meshtest.Eventually(n.t, "the results are the earlier build's", func() bool {
		differences = n.differences(where)
		return differences == ""
	})
}

func lastEvents(t *testing.T) []string {
	return strings.Fields(readVersion1(t, "events.jsonl"))[140:]
}

func TestAnUpgradeLosesNoRowAndRepeatsNone(t *testing.T) {
	testenv.Long(t)
	// With the early files, the stream has results from past each checkpoint, as after a crash.
	for _, watches := range []string{"late", "early"} {
		t.Run(watches, func(t *testing.T) {
			t.Parallel()
			n, log := upgraded(t, watches, "s", "out")
			n.start()
			n.awaitEvents(140)
			n.stop()
			n.start()
			n.publish("s", lastEvents(t)...)
			n.awaitEvents(210)
			n.awaitResults("true")
			var reread []string
			for line := range strings.Lines(log.String()) {
				if _, name, _ := strings.Cut(strings.TrimSpace(line), "query="); strings.Contains(line, "fills its windows again") {
					reread = append(reread, name)
				}
			}
			if slices.Sort(reread); !slices.Equal(reread, []string{"masked", "mixed"}) {
				t.Errorf("the queries that needed the log are %v", reread)
			}
			// No window that the earlier build gave can be replaced, so none is given again.
			n.publish("s", `{"ts":"2020-10-24T09:30:00","k":"n","v":1,"f":1,"d":1,"ok":true}`)
			n.awaitEvents(211)
			w, _ := n.find("tumbling")
			meshtest.Eventually(t, "no window is stale", func() (calm bool) {
				w.ifIdle(func() { calm = len(w.runner.Circuit.Stages[0].Stale) == 0 })
				return calm
			})
			n.awaitResults("q = 'tumbling'")
		})
	}
}

func TestAnUpgradeNeedsNoOldEvents(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	n, _ := upgraded(t, "late", "out")
	n.start()
	n.publish("s", lastEvents(t)...)
	// A sample goes by the events' offsets, which this log does not continue. The last two need the old one.
	n.awaitResults("q NOT IN ('strata', 'sample', 'drawn', 'masked', 'mixed')")
}

func TestAQueryOfVersion1IsListedAndDroppedThoughItCannotRun(t *testing.T) {
	t.Parallel()
	n, _ := upgraded(t, "late")
	n.configure("")
	n.start()
	if status, err := n.Drop("running"); err != nil || !strings.Contains(status.SQL, "'running'") || status.Into != "stream out" {
		t.Errorf("got %+v and %v", status, err)
	}
	n.stop()
	if file, err := n.Folder.Checkpoints().Load("rows"); err != nil || file.Version != 1 {
		t.Errorf("the file of another has version %d: %v", file.Version, err)
	}
}
