//go:build cgo

package tables

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"
)

// BenchmarkLoad gives the time from a changed file of a million rows to its first answer.
func BenchmarkLoad(b *testing.B) {
	const rows, head = 1_000_000, "id,day,seen,station,note,pm25,count,ok\n"
	const plain, iso = "%d,%s,%s,station%d,note %x,%d.%02d,%d,%t\n", time.DateOnly
	for _, tc := range []struct{ name, file, head, row, date string }{
		{"csv", "a.csv", head, plain, iso},
		{"regional", "a.csv", "Title\n" + swapped(head, ",", ";"), swapped(plain, ",", ";", ".", ","), "02.01.2006"},
		{"jsonl", "a.jsonl", "", `{"id":%d,"day":%q,"seen":%q,"station":"station%d","note":"note %x","pm25":%d.%02d,"count":%d,"ok":%t}` + "\n", iso},
		{"sqlite", "a.csv", head, plain, iso},
	} {
		b.Run(tc.name, func(b *testing.B) {
			f := newFolder(b, open(b), "path = 'none'", nil)
			file, random := f.writer(tc.file), rand.New(rand.NewPCG(1, 1))
			w := bufio.NewWriter(file)
			fmt.Fprint(w, tc.head)
			for i := range rows {
				at := time.Unix(1.7e9+int64(i)*30, 0).UTC()
				fmt.Fprintf(w, tc.row, i, at.Format(tc.date), at.Format(tc.date+" 15:04:05"), i%50, random.IntN(1<<24), random.IntN(300), random.IntN(100), random.IntN(5000), i%3 == 0)
			}
			must(b, w.Flush())
			must(b, file.Close())
			settings := fmt.Sprintf("path = %q", tc.file)
			if tc.name == "sqlite" {
				f.database("a.db", "CREATE TABLE t(id INTEGER, day, seen, station, note, pm25 REAL, count INTEGER, ok);\n.import --csv --skip 1 "+f.path(tc.file)+" t")
				tc.file, settings = "a.db", "path = 'a.db'\ntable = 't'"
			}
			f.e.Set.Close()
			must(b, f.configure(settings))
			start := processorTime(b)
			for b.Loop() {
				must(b, os.Chtimes(f.path(tc.file), time.Now(), time.Now()))
				if got := f.ask("SELECT count(*) FROM t"); got != fmt.Sprint(rows) {
					b.Fatal(got)
				}
			}
			b.ReportMetric((processorTime(b)-start).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

func processorTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
