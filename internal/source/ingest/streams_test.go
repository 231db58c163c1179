package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/source/streamlog"
)

func TestAnIdleStreamWritesNothing(t *testing.T) {
	for _, settings := range []string{counter, "[streams.s]\ntime = 'n'\nschema = { n = 'TIMESTAMP' }\ntime_unit = 's'"} {
		bubble(t, func(t *testing.T) {
			n := start(t, settings)
			n.store(`{"n": 1}`)
			before := n.disk()
			pass(6 * 24 * time.Hour)
			n.values()
			n.reload(settings)
			same(t, n.disk(), before)
			// A stop saves the age of the events, and so does the start after a boot.
			n.Close()
			n.board.Reboot()
			n.restart(settings)
			before = n.disk()
			pass(time.Hour)
			same(t, n.disk(), before)
		})
	}
}

func TestATrickleSharesOneWriteASecond(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		s := n.sender()
		for i := range int64(30) {
			s.send(`{"n": 1}`)
			pass(linger / 10)
			same(t, n.durable(), (i+1)/10*10)
			same(t, s.told.Stored, n.durable())
		}
		// So do bursts, until their sender waits to hear of them.
		events, _ := numbered(0, 100)
		for range 9 {
			s.send(events...)
			pass(linger / 10)
		}
		same(t, n.durable(), 30)
		s.end()
		same(t, s.told.Stored, 930)
	})
}

func TestEventsExpireWithNoMoreComingAndWhileTheNodeIsDown(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const settings = counter + "retain = '1h'"
		n := start(t, settings)
		for i := range 3 {
			n.store(fmt.Sprintf(`{"n": %d}`, i))
			pass(25 * time.Minute)
		}
		same(t, n.values(), "1 2")
		n.Close()
		pass(15 * time.Minute)
		n.restart(settings)
		same(t, n.values(), "2")
		n.reload(counter + "retain = '1m'")
		synctest.Wait()
		same(t, n.values(), "")
	})
}

func TestAStopStoresWhatIsPendingAndKeepsTheShardOnOffer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const settings = counter + "[streams.other]\nschema = { n = 'INT' }"
		n := start(t, settings)
		s := n.sender()
		events, values := numbered(0, 100)
		s.send(events...)
		same(t, n.durable(), 0)
		n.Close()
		if shards := n.Shards(); len(shards) != 2 || !shards[1].Label.Admits(owner) || slices.Contains(n.offered, 0) {
			t.Errorf("it offers %+v, and has offered so many: %v", shards, n.offered)
		}
		s.send(`{"n": -1}`)
		holds(t, s.err, "its node is stopping")
		same(t, s.told.Stored, 100)
		n.restart(settings)
		same(t, n.values(), values)
	})
}

func TestARemovedStreamShutsItsReadersOutAndKeepsItsLog(t *testing.T) {
	n := start(t, counter)
	n.store(`{"n": 1}`)
	old := n.Get("S")
	n.reload("[streams.other]\nschema = { n = 'INT' }")
	_, err := n.Find("s")
	holds(t, err, "Name one that it has: other.")
	_, err = old.Retained(t.Context(), streamlog.Everything, nil)
	holds(t, err, "has been removed")
	same(t, old.Policy().Label.Admits(owner), false)
	n.reload(counter)
	same(t, n.values(), "1")
}

func TestANewSchemaTakesEffectBetweenTwoEvents(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		s := n.sender()
		s.send(`{"n": 1, "m": 2}`)
		n.reload("[streams.s]\nschema = { m = 'INT', n = 'BIGINT' }")
		s.send(`{"n": 3, "m": 4}`)
		same(t, n.values(), ",1 4,3")
	})
}

func TestEachNameHasAFolderOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"air", "..", "../air", "a/r", "a r", "a_r", "北京", "上海", strings.Repeat("a", 255), strings.Repeat("a", 254)} {
		folder := folderName(name)
		if seen[folder] || len(folder) > 100 || strings.ContainsAny(folder, "./") {
			t.Errorf("%s has the folder %s", name, folder)
		}
		seen[folder] = true
	}
	same(t, folderName("AIR"), "air")
}

func TestADamagedLogStopsOnlyItsStreamUntilAReload(t *testing.T) {
	const settings = counter + "[streams.other]\nschema = { n = 'INT' }"
	n := start(t, settings)
	segment := filepath.Join(n.dir, "s", "000000000001.journal")
	must(t, os.WriteFile(segment, []byte("rubbish"), 0o600))
	n.restart(settings)
	holds(t, n.Problems(), "stream s is unavailable: "+segment+" is damaged")
	_, err := n.Find("other")
	must(t, err)
	same(t, n.Get("s").Shard().Problem, unreadable)
	if _, err := n.Get("s").Await(t.Context(), Wait{}); err == nil || strings.Contains(err.Error(), n.dir) {
		t.Errorf("a reader is told %v", err)
	}
	must(t, os.Remove(segment))
	n.reload(settings)
	n.store(`{"n": 1}`)
	same(t, len(n.Problems()), 0)
}

func TestAFailedDiskLosesOnlyWhatWasNotAcknowledged(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		s := n.sender()
		s.send(`{"n": 1}`)
		pass(24 * time.Hour)
		mend := n.breakDisk()
		s.send(`{"n": 2}`)
		pass(linger)
		holds(t, n.Problems(), "stream s cannot store events")
		p, err := n.Get("s").Await(t.Context(), Wait{})
		must(t, err)
		holds(t, p.Stalled, "its disk")

		mend()
		pass(retryEvery)
		same(t, len(n.Problems()), 0)
		// What the sender has stored must stay the start of what it sent.
		s.send(`{"n": 3}`)
		holds(t, s.err, "cannot write")
		same(t, s.told.Lines, 1)
		n.store(`{"n": 4}`)
		same(t, n.values(), "1 4")
	})
}
