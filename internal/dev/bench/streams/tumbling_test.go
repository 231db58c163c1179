//go:build cgo

package streams

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/testbed"
)

// tally follows a count and an average for each station, in a tumbling window.
type tally struct {
	mu     sync.Mutex
	events int
	// delays has the time from each window's end to its first row, and last is the latest end.
	delays []time.Duration
	last   int64
}

func (n node) tally(window string) *tally {
	t := new(tally)
	n.follow(fmt.Sprintf("SELECT epoch_us(window_end), count(*), station, avg(pm25) FROM air [RANGE %s SLIDE %[1]s] GROUP BY ALL", window), t.add)
	return t
}

func (t *tally) add(row []string) error {
	if row[2] == "" {
		return nil // of the closers
	}
	end, endErr := strconv.ParseInt(row[0], 10, 64)
	events, err := strconv.Atoi(row[1])
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events += events
	if end > t.last {
		t.last, t.delays = end, append(t.delays, time.Since(time.UnixMicro(end)))
	}
	return errors.Join(endErr, err)
}

// await returns the delays, once the results count so many events.
func (t *tally) await(b *testing.B, events int) (delays []time.Duration) {
	b.Helper()
	eventually(b, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		delays = t.delays
		if t.events != events {
			return fmt.Errorf("the results count %d events, want %d", t.events, events)
		}
		return nil
	})
	return delays
}

// BenchmarkTumblingRate pours ten million events times the size into one node, as fast as it takes them and counts them by the second.
func BenchmarkTumblingRate(b *testing.B) {
	const spacing = 5 * time.Microsecond
	events := scaled(10_000_000)
	n := startNode(b, build(b), "memory_limit = '128MB'\n"+airStream)
	results := n.tally("1 SECOND")
	defer n.profile()()
	began, before := time.Now(), n.cpu()
	client := n.publish("air", io.MultiReader(history(events, began.Add(-time.Hour), spacing), strings.NewReader(closers(began))))
	results.await(b, events)
	metrics{
		"events/s":     float64(events) / time.Since(began).Seconds(),
		"events/cpu-s": float64(events) / (n.cpu() - before).Seconds(),
		"client-ms":    milliseconds(client),
		"peak-MiB":     n.peak(),
	}.report(b)
}

// pour has each source publish calm readings as they happen, and then close their windows, which are of some length.
// It returns the cores that the sources have kept busy.
func pour(sources []node, rate int, lasting, window time.Duration) (cores float64) {
	var all sync.WaitGroup
	began := time.Now()
	for _, n := range sources {
		cores -= n.cpu().Seconds()
		all.Go(func() { n.publish("air", live(calm, rate, lasting)) })
	}
	all.Wait()
	for _, n := range sources {
		cores += n.cpu().Seconds()
	}
	cores /= time.Since(began).Seconds()
	// An event from the future moves no watermark.
	end := time.Now().Truncate(window).Add(window)
	time.Sleep(time.Until(end))
	for _, n := range sources {
		n.publish("air", strings.NewReader(closers(end)))
	}
	return cores
}

// BenchmarkTumblingDelay reports how long after its end a window's first row reaches a client, at a node
// with two sources of 20,000 events a second. It lasts 30 s times the size.
func BenchmarkTumblingDelay(b *testing.B) {
	const rate, window = 20_000, 250 * time.Millisecond
	lasting := startUp + scaled(30*time.Second)
	_, nodes := startCluster(b, build(b), testbed.Topology{
		Nodes:   []testbed.Node{{Name: "home"}, {Name: "north", Config: airStream}, {Name: "south", Config: airStream}},
		Default: testbed.Shape{Rate: 1e9},
	})
	home, sources := nodes[0], nodes[1:]
	results, m := home.tally("250 MILLISECONDS"), metrics{}
	defer home.profile()()
	m["home-cores"] = home.cores(func() { m["source-cores"] = pour(sources, rate, lasting, window) })
	// The last window waits for `publish` to end and begin again.
	delays := results.await(b, len(sources)*count(rate, lasting))
	m.addDelays("", delays[startUp/window:len(delays)-1])
	m.report(b)
}

// valley has three sources and a mast close together, and all far from the home.
func valley() testbed.Topology {
	topology := testbed.Topology{Nodes: []testbed.Node{{Name: "home"}, {Name: "mast"}}, Default: testbed.Shape{Delay: 2 * time.Millisecond, Rate: 50e6}}
	for _, name := range []string{"east", "west", "south"} {
		topology.Nodes = append(topology.Nodes, testbed.Node{Name: name, Config: airStream})
	}
	for _, n := range topology.Nodes[1:] {
		topology.Links = append(topology.Links, testbed.Link{A: "home", B: n.Name, Shape: testbed.Shape{Delay: roundTrip, Rate: 500e3}})
	}
	return topology
}

// BenchmarkTumblingTraffic compares the packets that reach the home, and those on all links, with the bytes of the
// events themselves. The windows are of a minute. Three sources have 5,000 events a second, for a minute times the size.
func BenchmarkTumblingTraffic(b *testing.B) {
	const rate = 5000
	lasting := scaled(time.Minute)
	cluster, nodes := startCluster(b, build(b), valley())
	home, sources := nodes[0], nodes[2:]
	toHome := func() (bytes int64) {
		links, err := cluster.Traffic()
		must(b, err)
		for _, l := range links {
			if l.To == "home" {
				bytes += l.Bytes
			}
		}
		return bytes
	}
	// Windows end on the minute, so the events do too. Until they begin the cluster is idle.
	began := time.Now().Add(lasting + 10*time.Second).Truncate(time.Minute).Add(time.Minute - lasting - time.Second)
	idle, idleFor := benchtest.Sent(b, cluster, ""), time.Until(began)
	time.Sleep(idleFor)
	all, homeward := benchtest.Sent(b, cluster, ""), toHome()
	results, m := home.tally("1 MINUTE"), metrics{}
	m["home-cores"] = home.cores(func() { m["source-cores"] = pour(sources, rate, lasting, time.Minute) })
	results.await(b, len(sources)*count(rate, lasting))

	each, err := io.Copy(io.Discard, history(count(rate, lasting), began, 0))
	must(b, err)
	percent := float64(each) * float64(len(sources)) / 100
	m["%-to-home"] = float64(toHome()-homeward) / percent
	m["%-all-links"] = float64(benchtest.Sent(b, cluster, "")-all) / percent
	m["%-all-links-idle"] = float64(all-idle) * time.Since(began).Seconds() / idleFor.Seconds() / percent
	m.report(b)
}
