//go:build cgo

package stream

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/stream/cql"
)

const tenSecondSums = "SELECT k, sum(v) AS total FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY k"

func TestAStandingQueryGoesOnWhileItsCheckpointsFail(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	n := sources(t, 1, "idle = '1h'")[0]
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + outSection)
	n.Folder = stored.Folder(disk.Dir)
	must(t, n.create("q", tenSecondSums, Destination{Stream: "out"}))
	first, free := n.checkpoint(), disk.Fill()
	wantFault(t, n.create("other", tenSecondSums, Destination{Stream: "out"}), fault.Failed, "the disk is full")
	n.publish("s", event(1, "a", 1), event(11, "a", 2))
	n.holds("a,1")
	if n.restart(nil); !bytes.Equal(n.checkpoint(), first) || len(n.List()) != 1 {
		t.Fatalf("a failed write has changed what is stored: %+v", n.List())
	}
	n.publish("s", event(21, "a", 4))
	n.holds("a,1|a,2")
	n.Close()

	// The query by hand, so as not to wait for a routine checkpoint.
	var logged bytes.Buffer
	n.Log = slog.New(slog.NewTextHandler(&logged, nil))
	w := &standing{Service: n.Service, Definition: Definition{Name: "q"}}
	r, err := w.restore()
	must(t, err)
	defer r.close()
	r.Events, w.saved = r.Events+1, time.Now().Add(-saveEvery)
	if must(t, w.rest(r, outlook{})); !strings.Contains(logged.String(), "no new checkpoint") {
		t.Errorf("the log has %q", &logged)
	}
	r.urgent = true
	wantFault(t, w.rest(r, outlook{}), fault.Failed, "the disk is full")
	_, err = w.restore()
	wantFault(t, err, fault.Unreachable, "the disk is full")
	free()
	again, err := w.restore()
	must(t, err)
	again.close()
}

func TestANewerCheckpointStartsNothingAndIsLeftAlone(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + outSection)
	must(t, n.create("a", tenSecondSums, Destination{Stream: "out"}))
	meshtest.Eventually(t, "it runs", func() bool { return n.List()[0].State == "running" })
	n.Close()
	const newer = "edged watch 2\nanything"
	must(t, os.WriteFile(n.Folder.Path("watches", "q"), []byte(newer), 0o600))
	if _, err := Start(n.Config); !errors.Is(err, stored.ErrNewer) || string(n.checkpoint()) != newer {
		t.Errorf("got %v, and the file has %q", err, n.checkpoint())
	}
}

// FuzzCheckpoint gets behind the checksum. It wants a checkpoint that is accepted to have its pieces within its body.
func FuzzCheckpoint(f *testing.F) {
	for _, pieces := range [][]storedPiece{{{Bytes: 1}, {Source: 1, Bytes: 3}}, {{Bytes: -1}, {Bytes: 5}}, {{Source: 2, Bytes: 4}}} {
		head, err := wire.Marshal(checkpoint{Standpoint: standpoint{Query: &cql.Query{Sources: make([]cql.Source, 2)}}, Pieces: pieces})
		must(f, err)
		f.Add(head, []byte("body"))
	}
	f.Fuzz(func(t *testing.T, head, body []byte) {
		var c checkpoint
		if wire.Unmarshal(head, &c) != nil || !c.fits(int64(len(body))) {
			return
		}
		held := make([][]byte, len(c.Standpoint.Query.Sources))
		for _, p := range c.Pieces {
			held[p.Source], body = body[:p.Bytes:len(body)], body[p.Bytes:]
		}
		if len(body) > 0 {
			t.Errorf("%d bytes are of no piece", len(body))
		}
	})
}
