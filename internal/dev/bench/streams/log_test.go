//go:build cgo

package streams

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"
)

// bounds are ways to write a time near the one wanted.
var bounds = []struct {
	name  string
	write func(near time.Time) string
}{
	{"literal", func(near time.Time) string { return "TIMESTAMP '" + near.UTC().Format(isoTime) + "'" }},
	{"now", func(near time.Time) string {
		return fmt.Sprintf("now() - INTERVAL %d MILLISECONDS", time.Since(near).Milliseconds())
	}},
}

// BenchmarkLastMinute asks a log of 100,000 events, and one of 5 million times the size, for their last
// minute, which has 6,000. It reports the daemon's processor time for each query, and their ratio.
func BenchmarkLastMinute(b *testing.B) {
	binary := build(b)
	short := lastMinute(b, binary, 100_000)
	long := lastMinute(b, binary, max(100_000, scaled(5_000_000)))
	m := metrics{}
	for i, bound := range bounds {
		m[bound.name+"-short-ms"], m[bound.name+"-long-ms"] = milliseconds(short[i]), milliseconds(long[i])
		m[bound.name+"-ratio"] = long[i].Seconds() / short[i].Seconds()
	}
	m.report(b)
}

// lastMinute returns the cost of a query with each of the bounds. No two queries are the same.
func lastMinute(b *testing.B, binary string, events int) (costs []time.Duration) {
	const spacing, queries = 10 * time.Millisecond, 20
	n, end := startNode(b, binary, airStream+"retain_size = '100GB'\n"), time.Now().Truncate(time.Second)
	n.publish("air", history(events, end.Add(-time.Duration(events)*spacing), spacing))
	defer n.profile()()
	for _, bound := range bounds {
		ask := func(i int) {
			since := bound.write(end.Add(time.Duration(i)*spacing - time.Minute))
			var from, got int64
			var mean float64
			n.ask(fmt.Sprintf("SELECT epoch_us(%s), count(*), avg(pm25) FROM air WHERE ts >= %[1]s", since), &from, &got, &mean)
			if want := int64(end.Sub(time.UnixMicro(from)) / spacing); got != want {
				b.Fatalf("there are %d events since %s, want %d", got, since, want)
			}
		}
		ask(queries) // warms it
		n.settle()
		before := n.cpu()
		for i := range queries {
			ask(i)
		}
		costs = append(costs, (n.cpu()-before)/queries)
	}
	return costs
}

// kept returns the bytes in its streams' logs.
func (n node) kept() (bytes int64) {
	must(n.t, filepath.WalkDir(filepath.Join(n.client.Dir(), "state", "streams"), func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && !info.IsDir() {
			bytes += info.Size()
		}
		// The daemon may have just replaced a file.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return bytes
}

// BenchmarkDisk sends messages through Mosquitto at QoS 1, for 15 s times the size. It compares all that
// the daemon writes with how much its log grows. The syncs are counted by perf, if that can run.
func BenchmarkDisk(b *testing.B) {
	binary, lasting := build(b), scaled(15*time.Second)
	for _, rate := range []int{1, 100, 1000} {
		b.Run(fmt.Sprint("rate=", rate), func(b *testing.B) {
			s := newSite(b)
			n := startNode(b, binary, brokered(s.broker))
			sent := 0
			awaitStored := func() {
				eventually(b, func() error {
					var stored int
					n.ask("SELECT count(*) FROM air", &stored)
					if stored != sent {
						return fmt.Errorf("%d events are stored, want %d", stored, sent)
					}
					return nil
				})
			}
			// The log's files are made before the measurement. The pauses let what has arrived be written unhurried.
			const pause = 1500 * time.Millisecond
			s.send(calm, 1, pause)
			sent += count(1, pause)
			awaitStored()

			m, events := metrics{}, count(rate, lasting)
			written, kept := n.written(), n.kept()
			stop := n.profile()
			syncs, err := n.syncs(func() { m["cores"] = n.cores(func() { s.send(calm, rate, lasting) }) })
			stop()
			if err == nil {
				m["syncs/s"] = float64(syncs) / lasting.Seconds()
			} else {
				b.Log("the syncs are not counted:", err)
			}
			time.Sleep(pause)
			written, kept = n.written()-written, n.kept()-kept
			sent += events
			awaitStored()
			if written == 0 {
				b.Skip("the temporary folder is not on a disk: set TMPDIR")
			}
			m["written/kept"], m["kept-B/event"] = float64(written)/float64(kept), float64(kept)/float64(events)
			m["written-GB/day"] = float64(written) / 1e9 * 24 / lasting.Hours()
			m.report(b)
		})
	}
}
