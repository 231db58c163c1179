package ingest

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

func TestAStreamThatBeginsOnAFullDiskOpensOnceThereIsRoom(t *testing.T) {
	for _, asked := range []bool{false, true} {
		bubble(t, func(t *testing.T) {
			disk := testenv.SmallDisk(t, 1<<20)
			n, free := &node{t: t, dir: disk.Dir}, disk.Fill()
			n.restart(counter)
			time.Sleep(time.Minute)
			_, err := n.Find("s")
			holds(t, err, "the disk is full")
			holds(t, n.Problems(), "the disk is full")
			same(t, n.Shards()[0].Problem, unreadable)
			free()
			if asked {
				_, err = n.Find("s")
				must(t, err)
			} else {
				time.Sleep(retryEvery)
				synctest.Wait()
			}
			same(t, n.Shards()[0].Problem, "")
			same(t, len(n.offered), 1)
			n.store(`{"n": 1}`)
		})
	}
}

func TestNoMessageIsAcknowledgedToAFullDisk(t *testing.T) {
	t.Parallel()
	disk, broker := testenv.SmallDisk(t, 1<<20), mqtttest.Start(t, mqtttest.Options{})
	n := &node{t: t, dir: disk.Dir}
	n.restart(subscribed(broker, "a"))
	events, values := numbered(0, 200)
	_, first := numbered(0, 100)
	broker.Publish("a", events[:100]...)
	n.awaitValues(first)
	n.restart(subscribed(broker, "a"))
	free := disk.Fill()
	broker.Publish("a", events[100:]...)
	n.awaitProblem("the disk is full")
	// What only memory held would now be gone.
	n.restart(subscribed(broker, "a"))
	n.awaitProblem("the disk is full")
	free()
	n.awaitValues(values)
}
