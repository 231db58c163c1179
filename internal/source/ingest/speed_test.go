package ingest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/vector"
)

const air = "[streams.s]\ntime = 'ts'\nschema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE' }\n"

// reading appends a line of about 60 bytes.
func reading(out []byte, random *rand.Rand, at time.Time) []byte {
	return fmt.Appendf(out, `{"ts":"%s","station":"s%d","pm25":%.1f}`+"\n", at.UTC().Format("2006-01-02T15:04:05.000Z"), random.IntN(100), random.Float64()*300)
}

func readings(count int) (lines []byte) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-24*time.Hour)
	for i := range count {
		lines = reading(lines, random, start.Add(time.Duration(i)*time.Millisecond))
	}
	return lines
}

// written returns the bytes that this process has had the kernel write to a disk.
func written(t *testing.T) (size int64) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("the kernel does not count writes")
	}
	_, rest, _ := bytes.Cut(text, []byte("\nwrite_bytes:"))
	_, err = fmt.Sscan(string(rest), &size)
	must(t, err)
	return size
}

func TestAThousandEventsASecondWriteUnderThreeTimesWhatIsKept(t *testing.T) {
	testenv.Long(t)
	bubble(t, func(t *testing.T) {
		n, random := start(t, air+"retain_size = '8MB'"), rand.New(rand.NewPCG(1, 2))
		connection := feed{queue: n.Get("s").queue}
		before := written(t)
		for range 200_000 {
			line := string(reading(nil, random, time.Now()))
			must(t, connection.withRoom(t.Context(), func() error { return connection.add(line, false, "") }))
			<-time.After(time.Duration(900+random.IntN(200)) * time.Microsecond)
		}
		pass(linger)
		wrote, kept := written(t)-before, int64(0)
		paths, _ := filepath.Glob(filepath.Join(n.dir, "s", "*"))
		for _, path := range paths {
			info, err := os.Stat(path)
			must(t, err)
			kept += info.Size()
		}
		t.Logf("it wrote %d bytes, and keeps %d in %d files", wrote, kept, len(paths))
		if wrote >= 3*kept || len(paths) < 5 {
			t.Fail()
		}
	})
}

func BenchmarkPublish(b *testing.B) {
	const count = 200_000
	n, lines := start(b, air), readings(count)
	for b.Loop() {
		_, err := n.Get("s").Publish(b.Context(), bytes.NewReader(lines), func(Tally) {})
		must(b, err)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/event")
}

func BenchmarkReplay(b *testing.B) {
	const count = 500_000
	n := start(b, air)
	_, err := n.Get("s").Publish(b.Context(), bytes.NewReader(readings(count)), func(Tally) {})
	must(b, err)
	n.restart(air)
	for b.Loop() {
		for r := (Read{To: event.Never, Columns: []Column{{"station", vector.Varchar}, {"pm25", vector.Double}}}); r.From < count; {
			e, err := n.Get("s").Read(r)
			must(b, err)
			r.From = e.Next
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/event")
}
