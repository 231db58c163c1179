//go:build cgo

package streams

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/testenv"
)

// arrivingBid is a stream of the bids that goes by their arrival.
const arrivingBid = "arriving_bid"

// schemaColumn matches a column's name and its type.
var schemaColumn = regexp.MustCompile(`(\w+) (\w+)`)

func (f auctionFiles) config() string {
	section := func(stream, keys, schema string) string {
		return fmt.Sprintf("[streams.%s]\n%sschema = { %s }\n", stream, keys, schemaColumn.ReplaceAllString(schema, "$1 = '$2'"))
	}
	config := fmt.Sprintf("tables.labels.path = '%s'\n", f.labels())
	for stream, schema := range auctionSchemas {
		config += section(stream, replayed, schema)
	}
	return config + section(arrivingBid, "time_unit = 'us'\nretain_size = '100GB'\n", auctionSchemas["bid"])
}

// oracle returns a DuckDB in which each stream is a view of its file. It is told their types, as edged is.
func (f auctionFiles) oracle(t testing.TB) *oracle.Oracle {
	statements := fmt.Sprintf("CREATE TABLE labels AS FROM '%s';", f.labels())
	for stream, schema := range auctionSchemas {
		statements += fmt.Sprintf("CREATE VIEW %s AS FROM read_json('%s', format = 'newline_delimited', columns = {%s});",
			stream, f.path(stream), schemaColumn.ReplaceAllString(schema, "$1: '$2'"))
	}
	return openOracle(t, statements)
}

// publish sends some streams' events at once, and closes their windows. It returns the clients' processor time.
func (f auctionFiles) publish(n node, streams string) time.Duration {
	var spent atomic.Int64
	var all sync.WaitGroup
	for stream := range strings.FieldsSeq(streams) {
		file, err := os.Open(f.path(strings.Replace(stream, arrivingBid, "bid", 1)))
		must(n.t, err)
		defer file.Close()
		all.Go(func() {
			spent.Add(int64(n.publish(stream, file)))
			_, err := n.client.Publish(n.t.Context(), stream, strings.NewReader(closers(f.end)))
			if err != nil {
				n.t.Error(err)
			}
		})
	}
	all.Wait()
	return time.Duration(spent.Load())
}

func TestNexmarkEqualsTheBatchAnswers(t *testing.T) {
	testenv.Long(t)
	files := writeAuctions(t, 5000, 10*time.Millisecond)
	n, db := startNode(t, build(t), files.config()), files.oracle(t)
	files.publish(n.node, "person auction bid "+arrivingBid)
	for i, q := range nexmark {
		t.Run(fmt.Sprint("q", i), func(t *testing.T) {
			want, _ := batchAnswer(t, db, q.batch)
			if len(want) == 1 {
				t.Fatal("the answer has no rows, and so proves little")
			}
			n.watch(t, q.cql).await(want, q.fold)
		})
	}
}

// BenchmarkNexmark gives each query a new node, and 300,000 events times the size, at 10,000 for each second of
// their time. It reports the processor time of the daemon, of `publish` and of `watch` until the last result,
// over that of one DuckDB which reads the same JSON and writes the answer as CSV.
func BenchmarkNexmark(b *testing.B) {
	binary, events := build(b), scaled(300_000)
	files := writeAuctions(b, events, 100*time.Microsecond)
	db := files.oracle(b)
	var results []metrics
	for i, q := range nexmark {
		b.Run(fmt.Sprint("q", i), func(b *testing.B) {
			m := files.race(b, binary, db, q)
			m["events/cpu-s"] = float64(events) / (m["daemon-ms"] + m["client-ms"]) * 1000
			m.report(b)
			results = append(results, m)
		})
	}
	b.Run("geomean", func(b *testing.B) {
		means := metrics{"queries": float64(len(results))}
		for _, unit := range []string{"x-duckdb", "daemon-x-duckdb", "events/cpu-s"} {
			var logs float64
			for _, m := range results {
				logs += math.Log(m[unit])
			}
			means[unit] = math.Exp(logs / float64(len(results)))
		}
		means.report(b)
	})
}

func (f auctionFiles) race(b *testing.B, binary string, db *oracle.Oracle, q nexmarkQuery) metrics {
	// DuckDB's time is this process's, so no garbage may be left to collect. The better of two runs counts.
	var want answer
	batch := time.Duration(math.MaxInt64)
	for range 2 {
		runtime.GC()
		rows, spent := batchAnswer(b, db, q.batch)
		want, batch = rows, min(batch, spent)
	}
	n := startNode(b, binary, f.config())
	w := n.watch(b, q.cql)
	n.awaitStart(w.child)
	defer n.profile()()
	before := cost{n.cpu(), w.cpu()}
	publishing := f.publish(n.node, q.reads)
	stored := n.cpu()
	spent := w.await(want, q.fold)
	daemon, client := max(stored, spent.daemon)-before.daemon, publishing+spent.client-before.client
	return metrics{
		"daemon-ms":       milliseconds(daemon),
		"client-ms":       milliseconds(client),
		"duckdb-ms":       milliseconds(batch),
		"x-duckdb":        (daemon + client).Seconds() / batch.Seconds(),
		"daemon-x-duckdb": daemon.Seconds() / batch.Seconds(),
		"peak-MiB":        n.peak(),
	}
}
